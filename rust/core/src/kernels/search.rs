//! Searching sorted lists.

use super::vectorized;
use crate::data::order_key;

/// Searches that run side by side, so that one's load overlaps another's.
const LANES: usize = 8;

/// Ascending floats, laid out as a complete binary tree so that a step is one compare and one add.
pub struct SearchTree {
    /// The children of entry `i` are `2i` and `2i + 1`, from 1 up. Keys above an entry go right.
    entries: Box<[u64]>,
}

impl SearchTree {
    pub fn new(sorted: &[f64]) -> Self {
        let len = (sorted.len() + 1).next_power_of_two();
        let mut entries = vec![u64::MAX; len];
        for (position, &edge) in (1usize..).zip(sorted) {
            entries[(len + position) >> (position.trailing_zeros() + 1)] = key(edge) - 1;
        }
        Self { entries: entries.into() }
    }

    /// The number of edges that are not above a value. NaN counts none.
    #[inline(always)]
    pub fn rank(&self, value: f64) -> u32 {
        self.search(&[key(value)])[0]
    }

    /// The [`Self::rank`] of each value.
    pub fn ranks(&self, values: &[f64], ranks: &mut [u32]) {
        const BLOCK: usize = 8 * LANES;
        let mut keys = [0; BLOCK];
        vectorized!(for (values, ranks) in values.chunks(BLOCK).zip(ranks.chunks_mut(BLOCK)) {
            keys.iter_mut().zip(values).for_each(|(out, &value)| *out = key(value));
            let (groups, rest) = ranks.as_chunks_mut::<LANES>();
            for (ranks, keys) in groups.iter_mut().zip(keys.as_chunks().0) {
                *ranks = self.search(keys);
            }
            for (rank, &key) in rest.iter_mut().zip(&keys[groups.len() * LANES..]) {
                [*rank] = self.search(&[key]);
            }
        });
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    fn search<const N: usize>(&self, keys: &[u64; N]) -> [u32; N] {
        let mut places = [1; N];
        for _ in 0..self.entries.len().trailing_zeros() {
            for (place, &key) in places.iter_mut().zip(keys) {
                // SAFETY: before step k a place is below 2ᵏ⁺¹, and there are log₂(len) steps.
                let entry = unsafe { *self.entries.get_unchecked(*place) };
                *place = *place + *place + usize::from(entry < key);
            }
        }
        std::array::from_fn(|lane| (places[lane] - self.entries.len()) as u32)
    }
}

/// An integer that orders as `value` does, with NaN first.
#[inline(always)]
fn key(value: f64) -> u64 {
    if value.is_nan() { 0 } else { (order_key(value) ^ i64::MIN) as u64 }
}

/// `partition_point`, at a cost that grows with the answer and not with the list.
#[inline(always)]
pub fn gallop<T>(sorted: &[T], is_before: impl Fn(&T) -> bool) -> usize {
    let (mut start, mut step) = (0, 1);
    while sorted.get(start + step - 1).is_some_and(&is_before) {
        start += step;
        step *= 2;
    }
    start + sorted[start..sorted.len().min(start + step - 1)].partition_point(is_before)
}
