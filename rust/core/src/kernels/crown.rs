//! The busiest twigs of one tree, run with a row in each byte lane.
//!
//! Every row goes through every twig of the crown, and keeps the result if it was waiting at that
//! twig. That is more comparisons than a walk makes, but a vector does 16 to 64 of them at once,
//! and none needs a gather or a branch.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::twigs::{Fork, KeySet, SLOTS};

/// The most lanes in any vector. Lists of keys are padded to a multiple of this.
pub const MOST_LANES: usize = 64;

/// A key or a slot in each lane.
pub type Keys<S> = <S as Simd>::i8s;
pub type Mask<S> = <S as Simd>::mask8s;

#[derive(Default)]
pub struct Crown {
    /// For each twig, the slot that leads to it and its forks. Slots count from the tree's first.
    twigs: Vec<(u8, [Fork; SLOTS - 1])>,
    /// Inputs that are tested against a set. Each result becomes a spare input for a fork to read.
    sets: Vec<(usize, KeySet)>,
}

impl Crown {
    /// As many as a byte can number the slots of.
    pub const MOST_TWIGS: usize = 256 / SLOTS;

    /// Adds the tree's next twig. The spare inputs come after the `inputs` real ones.
    pub fn push(&mut self, entry: u8, forks: &[Fork; SLOTS], sets: &[KeySet; SLOTS], inputs: usize) {
        let forks = std::array::from_fn(|i| {
            if sets[i + 1] == KeySet::default() {
                return forks[i + 1];
            }
            self.sets.push((forks[i + 1].input(), sets[i + 1]));
            Fork::new(inputs + self.sets.len() - 1, -1)
        });
        self.twigs.push((entry, forks));
    }

    pub fn twigs(&self) -> usize {
        self.twigs.len()
    }

    pub fn spare_inputs(&self) -> usize {
        self.sets.len()
    }

    /// Sets each row's slot. `keys` has `stride` bytes for each of the `inputs`, and each spare.
    #[inline(always)]
    pub fn run<S: Simd>(
        &self,
        simd: S,
        (keys, inputs, stride): (&mut [i8], usize, usize),
        rows: usize,
        slots: &mut [i8],
    ) {
        let len = rows.div_ceil(Keys::<S>::LEN) * Keys::<S>::LEN;
        let slots = &mut slots[..len];
        let (real, spares) = keys.split_at_mut(inputs * stride);
        for (i, &(input, set)) in self.sets.iter().enumerate() {
            test_set(simd, set, &real[input * stride..][..len], &mut spares[i * stride..][..len]);
        }
        slots.fill(0);
        for (number, (entry, forks)) in self.twigs.iter().enumerate() {
            let splat = |byte: i8| Keys::<S>::splat(simd, byte);
            let (entry, first) = (splat(*entry as i8), splat((number * SLOTS) as i8));
            let columns = each(forks, |fork| &keys[fork.input() * stride..][..len]);
            let limits = each(forks, |fork| splat(fork.limit()));
            for vector in 0..len / Keys::<S>::LEN {
                let lanes = vector * Keys::<S>::LEN..(vector + 1) * Keys::<S>::LEN;
                let test = |fork: usize| {
                    let keys = Keys::<S>::from_slice(simd, &columns[fork - 1][lanes.clone()]);
                    keys.simd_gt(limits[fork - 1])
                };
                let top = test(1);
                let middle = choose::<S>(top, test(3), test(2));
                let (left, right) =
                    (choose::<S>(middle, test(5), test(4)), choose::<S>(middle, test(7), test(6)));
                let landed = slot::<S>(first, [top, middle, choose::<S>(top, right, left)]);
                let before = Keys::<S>::from_slice(simd, &slots[lanes.clone()]);
                before.simd_eq(entry).select(landed, before).store_slice(&mut slots[lanes]);
            }
        }
    }
}

/// `map`, but sure to be inlined, and so to get the instruction set.
#[inline(always)]
fn each<T>(forks: &[Fork; 7], get: impl Fn(Fork) -> T) -> [T; 7] {
    let &[a, b, c, d, e, f, g] = forks;
    [get(a), get(b), get(c), get(d), get(e), get(f), get(g)]
}

#[inline(always)]
fn choose<S: Simd>(mask: Mask<S>, if_set: Mask<S>, if_clear: Mask<S>) -> Mask<S> {
    mask.select(if_set, if_clear)
}

/// The slot that three turns lead to, where a set lane is a turn to the right.
#[inline(always)]
pub fn slot<S: Simd>(first: Keys<S>, turns: [Mask<S>; 3]) -> Keys<S> {
    // As a number, a set lane is −1.
    let [top, middle, bottom] = [turns[0].to_vector(), turns[1].to_vector(), turns[2].to_vector()];
    let upper = top + top + middle;
    first - (upper + upper + bottom)
}

/// Writes 0 for each key that is in the set, and −1 for the others.
#[inline(always)]
fn test_set<S: Simd>(simd: S, set: KeySet, keys: &[i8], results: &mut [i8]) {
    let bytes = S::u8s::block_splat(u8x16::load_array(simd, set.0));
    let bits = S::u8s::block_splat(u8x16::from_fn(simd, |nibble| 1 << (nibble % 8)));
    let lanes = Keys::<S>::LEN;
    for (keys, results) in keys.chunks_exact(lanes).zip(results.chunks_exact_mut(lanes)) {
        let keys: S::u8s = Keys::<S>::from_slice(simd, keys).bitcast();
        let found =
            bytes.swizzle_dyn_within_blocks(keys & 15) & bits.swizzle_dyn_within_blocks(keys >> 4);
        found.simd_eq(0).to_vector().store_slice(results);
    }
}
