//! Searching sorted lists.

use fearless_simd::prelude::*;

use super::vectorized;

/// The edges in a node, which is two cache lines.
const NODE_EDGES: usize = 16;
const CHILDREN: usize = NODE_EDGES + 1;

/// Padded with NaN, which no value reaches.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Node([f64; NODE_EDGES]);

impl Node {
    /// The number of its edges that are not above a value.
    #[inline(always)]
    fn count<S: Simd>(&self, simd: S, value: f64) -> u32 {
        // As a number, a set lane is −1.
        let mut counts = S::i64s::splat(simd, 0);
        for edges in self.0.chunks_exact(S::f64s::LEN) {
            counts += S::f64s::from_slice(simd, edges).simd_le(value).to_vector();
        }
        counts.reduce_sum().wrapping_neg() as u32
    }

    /// The same for many values, with one in each lane, which spares adding the lanes up.
    #[inline(always)]
    fn count_each<S: Simd>(self, simd: S, values: &[f64], counts: &mut [u32]) {
        let (lanes, whole) = (S::f64s::LEN, values.len() - values.len() % S::f64s::LEN);
        for (values, counts) in values.chunks_exact(lanes).zip(counts.chunks_exact_mut(lanes)) {
            let (values, mut found) = (S::f64s::from_slice(simd, values), S::i64s::splat(simd, 0));
            for edge in self.0 {
                found -= values.simd_ge(edge).to_vector();
            }
            counts.iter_mut().zip(found.as_slice()).for_each(|(count, &n)| *count = n as u32);
        }
        for (&value, count) in values[whole..].iter().zip(&mut counts[whole..]) {
            *count = self.count(simd, value);
        }
    }
}

/// Ascending floats, laid out as a wide tree whose nodes are each searched with a few vectors.
pub struct SearchTree {
    root: Node,
    /// The children of a level's node `i` start at `17i` in the next.
    levels: Box<[Box<[Node]>]>,
}

impl SearchTree {
    pub fn new(sorted: &[f64]) -> Self {
        // A level has every `step`-th edge, but for those that the levels above it have.
        let node = |number: usize, step: usize| {
            let position = |i| (number * CHILDREN + i + 1) * step - 1;
            Node(std::array::from_fn(|i| sorted.get(position(i)).copied().unwrap_or(f64::NAN)))
        };
        let step = |height| CHILDREN.pow(height);
        let level =
            |h| (0..=sorted.len() / step(h + 1)).map(|number| node(number, step(h))).collect();
        let height = sorted.len().max(1).ilog(CHILDREN);
        Self { root: node(0, step(height)), levels: (0..height).rev().map(level).collect() }
    }

    /// The number of edges that are not above a value. NaN counts none.
    #[inline(always)]
    pub fn rank<S: Simd>(&self, simd: S, value: f64) -> u32 {
        let mut rank = self.root.count(simd, value);
        for level in &self.levels {
            rank = descend(simd, level, rank, value);
        }
        rank
    }

    /// The [`Self::rank`] of each value. Level by level, many searches are under way at once.
    pub fn ranks(&self, values: &[f64], ranks: &mut [u32]) {
        vectorized!(simd => {
            self.root.count_each(simd, values, &mut ranks[..values.len()]);
            for level in &self.levels {
                for (rank, &value) in ranks.iter_mut().zip(values) {
                    *rank = descend(simd, level, *rank, value);
                }
            }
        });
    }
}

#[inline(always)]
fn descend<S: Simd>(simd: S, level: &[Node], rank: u32, value: f64) -> u32 {
    rank * CHILDREN as u32 + level[rank as usize].count(simd, value)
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
