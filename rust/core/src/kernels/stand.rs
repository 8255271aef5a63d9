//! The first two twigs on each path of 64 trees, run for one row with a tree in each byte lane.

use fearless_simd::prelude::*;
use fearless_simd::{i8x16, i8x64, mask8x64, u8x64};

use super::twigs::{Fork, SLOTS};
use super::vectorized;

/// A set lane is a turn to the right.
type Turns<S> = mask8x64<S>;
/// A byte for each tree.
type Line = [i8; Stand::TREES];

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
    pub const TREES: usize = 64;
    /// As many as a byte can number.
    pub const MOST_INPUTS: usize = 256;

    pub fn new() -> Self {
        let lines = |byte| [Forks { root: [byte; _], below: [[byte; _]; _] }; _];
        // Below a leaf all forks are idle, so a row lands in the last slot: the leaf's own.
        let first_slots = std::array::from_fn(|slot| [slot as i8 + 1 - SLOTS as i8; _]);
        Self { inputs: lines(0), limits: lines(Fork::IDLE.limit), first_slots }
    }

    /// Sets a tree's root twig, or the one that is its `number`-th and is entered from the root.
    pub fn set(&mut self, tree: usize, number: usize, entry: usize, forks: &[Fork; SLOTS]) {
        for (i, fork) in forks[1..].iter().enumerate() {
            for (lines, byte) in
                [(&mut self.inputs, fork.input as i8), (&mut self.limits, fork.limit)]
            {
                let line =
                    if number == 0 { &mut lines[i].root } else { &mut lines[i].below[entry] };
                line[tree] = byte;
            }
        }
        if number > 0 {
            self.first_slots[entry][tree] = (number * SLOTS) as i8;
        }
    }

    /// The length that so many keys must be padded to.
    pub fn padded(inputs: usize) -> usize {
        if inputs > Self::MOST_INPUTS { inputs } else { inputs.next_power_of_two().max(32) }
    }

    /// Sets each tree's slot, given its first.
    pub fn run(&self, keys: &[i8], firsts: &[u32; Self::TREES], slots: &mut [u32; Self::TREES]) {
        vectorized!(simd => {
            let near = match keys.len() / 16 {
                2 => self.land::<_, 2>(simd, keys),
                4 => self.land::<_, 4>(simd, keys),
                8 => self.land::<_, 8>(simd, keys),
                _ => self.land::<_, 16>(simd, keys),
            };
            for ((slot, first), near) in slots.iter_mut().zip(firsts).zip(near.to_array()) {
                *slot = first + u32::from(near as u8);
            }
        });
    }

    /// Each tree's slot, counted from its first. There are `BLOCKS` times 16 keys.
    #[inline(always)]
    fn land<S: Simd, const BLOCKS: usize>(&self, simd: S, keys: &[i8]) -> i8x64<S> {
        let keys: &[_; BLOCKS] = keys.as_chunks().0.first_chunk().expect("the keys are padded");
        let turns = self.turns(
            keys,
            #[inline(always)]
            |forks| i8x64::load_array_ref(simd, &forks.root),
        );
        let [top, middle, bottom] = self.turns(
            keys,
            #[inline(always)]
            |forks| pick(&forks.below, turns),
        );
        let turned = (top.to_vector() & 4) | (middle.to_vector() & 2) | (bottom.to_vector() & 1);
        pick(&self.first_slots, turns) + turned
    }

    /// The row's turns in one twig of each tree, whose forks `read` selects.
    #[inline(always)]
    fn turns<S: Simd, const BLOCKS: usize>(
        &self,
        keys: &[[i8; 16]; BLOCKS],
        read: impl Fn(&Forks) -> i8x64<S>,
    ) -> [Turns<S>; 3] {
        let Self { inputs, limits, .. } = self;
        let top = look_up(keys, read(&inputs[0])).simd_ge(read(&limits[0]));
        let middle = look_up(keys, second(inputs, top, &read)).simd_ge(second(limits, top, &read));
        let key = look_up(keys, third(inputs, top, middle, &read));
        [top, middle, key.simd_ge(third(limits, top, middle, &read))]
    }
}

#[inline(always)]
fn second<S: Simd>(forks: &[Forks], top: Turns<S>, read: &impl Fn(&Forks) -> i8x64<S>) -> i8x64<S> {
    top.select(read(&forks[2]), read(&forks[1]))
}

#[inline(always)]
fn third<S: Simd>(
    forks: &[Forks],
    top: Turns<S>,
    middle: Turns<S>,
    read: &impl Fn(&Forks) -> i8x64<S>,
) -> i8x64<S> {
    top.select(second(&forks[4..], middle, read), second(&forks[2..], middle, read))
}

/// For each tree, the byte of the line that its turns lead to.
#[inline(always)]
fn pick<S: Simd>(lines: &[Line; SLOTS], [top, middle, bottom]: [Turns<S>; 3]) -> i8x64<S> {
    let left = middle.select(either(lines, 2, bottom), either(lines, 0, bottom));
    let right = middle.select(either(lines, 6, bottom), either(lines, 4, bottom));
    top.select(right, left)
}

#[inline(always)]
fn either<S: Simd>(lines: &[Line; SLOTS], left: usize, turn: Turns<S>) -> i8x64<S> {
    let simd = turn.token();
    turn.select(
        i8x64::load_array_ref(simd, &lines[left + 1]),
        i8x64::load_array_ref(simd, &lines[left]),
    )
}

/// The key of each lane's input.
#[inline(always)]
fn look_up<S: Simd, const BLOCKS: usize>(keys: &[[i8; 16]; BLOCKS], inputs: i8x64<S>) -> i8x64<S> {
    let (places, blocks): (u8x64<S>, _) = ((inputs & 15).bitcast(), inputs & !15);
    let mut found = inputs;
    for (number, block) in keys.iter().enumerate() {
        let block = i8x64::block_splat(i8x16::load_array_ref(inputs.simd, block));
        let theirs = block.swizzle_dyn_within_blocks(places);
        found = if number == 0 {
            theirs
        } else {
            blocks.simd_eq((16 * number) as i8).select(theirs, found)
        };
    }
    found
}
