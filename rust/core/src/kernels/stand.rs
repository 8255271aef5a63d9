//! The first two twigs on each path of 64 trees, run for one row with a tree in each byte lane.

use fearless_simd::i8x16;
use fearless_simd::prelude::*;

use super::crown::{Keys, MOST_LANES, Mask, slot};
use super::twigs::{Fork, SLOTS, Twig};

/// A byte for each tree.
type Line = [i8; MOST_LANES];

/// One of the seven forks, of the root twig and of the eight below it.
#[derive(Clone, Copy)]
struct Forks {
    root: Line,
    below: [Line; SLOTS],
}

#[repr(align(64))]
pub struct Stand {
    inputs: [Forks; SLOTS - 1],
    limits: [Forks; SLOTS - 1],
    /// The first slot of each twig below the root, counted from the tree's first.
    first_slots: [Line; SLOTS],
}

impl Stand {
    pub const TREES: usize = MOST_LANES;
    /// As many as a byte can number.
    pub const MOST_INPUTS: usize = 256;

    /// The trees with these root twigs. The twigs right below a root must follow it closely.
    pub fn new(twigs: &[Twig], roots: &[u32]) -> Self {
        let blank = [Forks { root: [0; _], below: [[0; _]; _] }; _];
        let mut stand = Self { inputs: blank, limits: blank, first_slots: [[0; _]; _] };
        for (tree, &root) in roots.iter().enumerate() {
            let Twig { forks, next } = twigs[root as usize];
            for (i, fork) in forks[1..].iter().enumerate() {
                stand.inputs[i].root[tree] = fork.input() as i8;
                stand.limits[i].root[tree] = fork.limit();
            }
            for (slot, next) in next.into_iter().enumerate() {
                // Below a leaf all forks are idle, so a row stays in the first slot: the leaf's.
                let (first, forks) = match next {
                    0 => (slot, [Fork::IDLE; SLOTS]),
                    _ => ((next - root) as usize * SLOTS, twigs[next as usize].forks),
                };
                stand.first_slots[slot][tree] = first as i8;
                for (i, fork) in forks[1..].iter().enumerate() {
                    stand.inputs[i].below[slot][tree] = fork.input() as i8;
                    stand.limits[i].below[slot][tree] = fork.limit();
                }
            }
        }
        stand
    }

    /// Each tree's slot, counted from its first. `keys` is padded to a multiple of 16.
    #[inline(always)]
    pub fn run<S: Simd>(&self, simd: S, keys: &[i8]) -> Line {
        let mut slots = [0; _];
        for start in (0..Self::TREES).step_by(Keys::<S>::LEN) {
            let lanes = Lanes { simd, start };
            let turns = self.turns(simd, keys, #[inline(always)] |forks| lanes.load(&forks.root));
            let later = self.turns(simd, keys, #[inline(always)] |forks| lanes.pick(&forks.below, turns));
            let landed = slot::<S>(lanes.pick(&self.first_slots, turns), later);
            landed.store_slice(&mut slots[start..][..Keys::<S>::LEN]);
        }
        slots
    }

    /// The row's turns in one twig of each tree, whose forks `read` selects.
    #[inline(always)]
    fn turns<S: Simd>(
        &self,
        simd: S,
        keys: &[i8],
        read: impl Fn(&Forks) -> Keys<S>,
    ) -> [Mask<S>; 3] {
        let Self { inputs, limits, .. } = self;
        let top = look_up(simd, keys, read(&inputs[0])).simd_gt(read(&limits[0]));
        let (input, limit) = (second::<S>(inputs, top, &read), second::<S>(limits, top, &read));
        let middle = look_up(simd, keys, input).simd_gt(limit);
        let (input, limit) =
            (third::<S>(inputs, top, middle, &read), third::<S>(limits, top, middle, &read));
        [top, middle, look_up(simd, keys, input).simd_gt(limit)]
    }
}

#[inline(always)]
fn second<S: Simd>(forks: &[Forks], top: Mask<S>, read: &impl Fn(&Forks) -> Keys<S>) -> Keys<S> {
    top.select(read(&forks[2]), read(&forks[1]))
}

#[inline(always)]
fn third<S: Simd>(
    forks: &[Forks],
    top: Mask<S>,
    middle: Mask<S>,
    read: &impl Fn(&Forks) -> Keys<S>,
) -> Keys<S> {
    top.select(second::<S>(&forks[4..], middle, read), second::<S>(&forks[2..], middle, read))
}

/// One vector's worth of the trees.
#[derive(Clone, Copy)]
struct Lanes<S> {
    simd: S,
    start: usize,
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    fn load(self, line: &Line) -> Keys<S> {
        Keys::<S>::from_slice(self.simd, &line[self.start..][..Keys::<S>::LEN])
    }

    /// For each tree, the byte of the line that its turns lead to.
    #[inline(always)]
    fn pick(self, lines: &[Line; SLOTS], [top, middle, bottom]: [Mask<S>; 3]) -> Keys<S> {
        let left = middle.select(self.either(lines, 2, bottom), self.either(lines, 0, bottom));
        let right = middle.select(self.either(lines, 6, bottom), self.either(lines, 4, bottom));
        top.select(right, left)
    }

    #[inline(always)]
    fn either(self, lines: &[Line; SLOTS], left: usize, turn: Mask<S>) -> Keys<S> {
        turn.select(self.load(&lines[left + 1]), self.load(&lines[left]))
    }
}

/// Looks each lane's input up among `keys`, whose length is a multiple of 16.
#[inline(always)]
fn look_up<S: Simd>(simd: S, keys: &[i8], inputs: Keys<S>) -> Keys<S> {
    let inputs: S::u8s = inputs.bitcast();
    let (places, mut blocks) = (inputs & 15, inputs & 0xf0);
    let mut found = Keys::<S>::splat(simd, 0);
    for block in keys.as_chunks::<16>().0 {
        let block = Keys::<S>::block_splat(i8x16::load_array_ref(simd, block));
        found = blocks.simd_eq(0).select(block.swizzle_dyn_within_blocks(places), found);
        blocks -= 16;
    }
    found
}
