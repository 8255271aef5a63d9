//! The busiest twigs of one tree, run with a row in each byte lane.
//!
//! Every row goes through every twig of the crown, and keeps the result if it was waiting at that
//! twig. That is more comparisons than a walk makes, but a vector does 16 to 64 of them at once,
//! and none needs a gather or a branch.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::partition::partition_marked;
use super::twigs::{BLOCK_ROWS, Column, Fork, KeySet, SLOTS};

/// A key or a slot in each lane.
pub type Lanes<S> = <S as Simd>::i8s;

/// A byte four times over, which is broadcast with no more work than a load.
#[derive(Clone, Copy)]
struct Splat(u32);

impl Splat {
    fn new(byte: i8) -> Self {
        Self(u32::from(byte as u8) * 0x0101_0101)
    }

    #[inline(always)]
    fn load<S: Simd>(self, simd: S) -> Lanes<S> {
        S::u32s::splat(simd, self.0).bitcast()
    }
}

/// Slots count from the tree's first.
struct Twig {
    entry: Splat,
    last_slot: Splat,
    /// Each input's first key among those of a block.
    offsets: [u32; SLOTS - 1],
    limits: [Splat; SLOTS - 1],
}

#[derive(Default)]
pub struct Crown {
    twigs: Vec<Twig>,
    /// Inputs that are tested against a set. Each result becomes a spare input for a fork to read.
    sets: Vec<(u32, KeySet)>,
    /// The slots that lead on to twigs outside the crown: those below 128, and the others.
    exits: [KeySet; 2],
    /// More than any input that a twig reads.
    columns: usize,
}

impl Crown {
    /// As many as a byte can number the slots of.
    pub const MOST_TWIGS: usize = 256 / SLOTS;

    /// Adds the tree's next twig. The spare inputs come after the `inputs` real ones.
    pub fn push(&mut self, entry: u8, [_, forks @ ..]: [Fork; SLOTS], inputs: usize) {
        let forks = forks.map(|fork| {
            if fork.set == KeySet::EMPTY {
                return fork;
            }
            self.sets.push((fork.input, fork.set));
            Fork { input: (inputs + self.sets.len() - 1) as u32, limit: 0, ..fork }
        });
        self.columns = forks.iter().fold(self.columns, |most, f| most.max(f.input as usize + 1));
        self.twigs.push(Twig {
            entry: Splat::new(entry as i8),
            last_slot: Splat::new((self.twigs.len() * SLOTS + SLOTS - 1) as i8),
            offsets: forks.map(|fork| fork.input * BLOCK_ROWS as u32),
            limits: forks.map(|fork| Splat::new(fork.limit)),
        });
    }

    /// Notes that a slot leads out of the crown.
    pub fn add_exit(&mut self, slot: u8) {
        self.exits[usize::from(slot / 128)].insert(slot % 128);
    }

    pub fn has_exits(&self) -> bool {
        self.exits != [KeySet::EMPTY; 2]
    }

    /// Lists those of the first `walks.len()` rows whose slots lead out, and counts them.
    #[inline(always)]
    pub fn list_exits<S: Simd>(&self, simd: S, slots: &Column, walks: &mut [u16]) -> usize {
        let mut marks = Column([0; _]);
        for vector in 0..walks.len().div_ceil(Lanes::<S>::LEN) {
            let slots = load(simd, slots, vector);
            let [low, high] = self.exits;
            let outside =
                slots.simd_lt(0).select(lacks(simd, high, slots), lacks(simd, low, slots));
            store::<S>(outside + 1, &mut marks, vector);
        }
        walks.iter_mut().enumerate().for_each(|(row, walk)| *walk = row as u16);
        partition_marked(simd, walks, &mut [0; BLOCK_ROWS], |_, out| {
            out.copy_from_slice(&bytemuck::bytes_of(&marks)[..out.len()]);
        })
    }

    pub fn twigs(&self) -> usize {
        self.twigs.len()
    }

    pub fn spare_inputs(&self) -> usize {
        self.sets.len()
    }

    /// Sets the slots of the first `rows` rows. `keys` has the `inputs` real ones, and then spares.
    #[inline(always)]
    pub fn run<S: Simd>(
        &self,
        simd: S,
        keys: &mut [Column],
        inputs: usize,
        rows: usize,
        slots: &mut Column,
    ) {
        let vectors = rows.min(size_of::<Column>()).div_ceil(Lanes::<S>::LEN);
        let (real, spares) = keys.split_at_mut(inputs);
        for (&(input, set), results) in self.sets.iter().zip(spares) {
            let keys = &real[input as usize];
            for vector in 0..vectors {
                store::<S>(lacks(simd, set, load(simd, keys, vector)), results, vector);
            }
        }
        slots.0.fill(0);
        let keys = keys[..self.columns].as_ptr();
        for twig in &self.twigs {
            let (entry, last) = (twig.entry.load(simd), twig.last_slot.load(simd));
            // SAFETY: each offset is that of one of the columns, which have just been sliced.
            let columns = each(
                twig.offsets,
                #[inline(always)]
                |at| unsafe { &*keys.byte_add(at as usize) },
            );
            let limits = each(
                twig.limits,
                #[inline(always)]
                |limit| limit.load(simd),
            );
            for vector in 0..vectors {
                let [top, after_left, after_right, bottom @ ..] = each(
                    [0, 1, 2, 3, 4, 5, 6],
                    #[inline(always)]
                    |i| limits[i].simd_gt(load(simd, columns[i], vector)),
                );
                // A set lane is a turn to the left, and as a number it is −1.
                let left = after_left.select(bottom[0].to_vector() - 2, bottom[1].to_vector());
                let right = after_right.select(bottom[2].to_vector() - 2, bottom[3].to_vector());
                let before = load(simd, slots, vector);
                let after =
                    before.simd_eq(entry).select(last + top.select(left - 4, right), before);
                store::<S>(after, slots, vector);
            }
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, column: &Column, vector: usize) -> Lanes<S> {
    Lanes::<S>::from_slice(simd, &column.0[vector * Lanes::<S>::LEN..][..Lanes::<S>::LEN])
}

#[inline(always)]
fn store<S: Simd>(lanes: Lanes<S>, column: &mut Column, vector: usize) {
    lanes.store_slice(&mut column.0[vector * Lanes::<S>::LEN..][..Lanes::<S>::LEN]);
}

/// `map`, but sure to be inlined, and so to get the instruction set.
#[inline(always)]
fn each<T: Copy, U>(all: [T; 7], get: impl Fn(T) -> U) -> [U; 7] {
    [get(all[0]), get(all[1]), get(all[2]), get(all[3]), get(all[4]), get(all[5]), get(all[6])]
}

/// −1 for each key whose low seven bits are not in the set, and 0 for the others.
#[inline(always)]
fn lacks<S: Simd>(simd: S, set: KeySet, keys: Lanes<S>) -> Lanes<S> {
    let bytes = S::u8s::block_splat(u8x16::load_array(simd, set.0));
    let bits = S::u8s::block_splat(u8x16::from_fn(simd, |nibble| 1 << (nibble % 8)));
    let keys: S::u8s = keys.bitcast();
    let found =
        bytes.swizzle_dyn_within_blocks(keys & 15) & bits.swizzle_dyn_within_blocks(keys >> 4);
    found.simd_eq(0).to_vector()
}
