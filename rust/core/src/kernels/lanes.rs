//! Gradient pairs in vector lanes.

use std::ops::Sub;

use fearless_simd::prelude::*;

use crate::gradient::Pair;

/// As many floats as the instruction set handles at once.
pub type Floats<S> = <S as Simd>::f64s;

/// A [`Pair`] in each lane.
#[derive(Clone, Copy)]
pub struct Pairs<S: Simd> {
    pub g: Floats<S>,
    pub h: Floats<S>,
}

impl<S: Simd> Pairs<S> {
    pub const LEN: usize = Floats::<S>::LEN;

    #[inline(always)]
    pub fn splat(simd: S, pair: Pair) -> Self {
        Self { g: Floats::<S>::splat(simd, pair.g), h: Floats::<S>::splat(simd, pair.h) }
    }

    /// Lane `i` gets cell [`Self::cell_in`]`(i)`, an order that needs no shuffle across lanes.
    #[inline(always)]
    fn load(simd: S, cells: &[Pair]) -> Self {
        let (low, high) = bytemuck::cast_slice(cells).split_at(Self::LEN);
        let (low, high) = (Floats::<S>::from_slice(simd, low), Floats::<S>::from_slice(simd, high));
        let crossed = low.slide_within_blocks::<1>(high);
        let is_odd = S::mask64s::from_bitmask(simd, 0xaa);
        Self { g: is_odd.select(crossed, low), h: is_odd.select(high, crossed) }
    }

    #[inline(always)]
    pub fn cell_in(lane: usize) -> usize {
        lane % 2 * (Self::LEN / 2) + lane / 2
    }
}

impl<S: Simd> Sub for Pairs<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { g: self.g - other.g, h: self.h - other.h }
    }
}

/// Calls `visit` with each vector of cells and its first position. The last cell fills any gap.
#[inline(always)]
pub fn for_each_vector<S: Simd>(simd: S, cells: &[Pair], mut visit: impl FnMut(usize, Pairs<S>)) {
    let vectors = cells.chunks_exact(Pairs::<S>::LEN);
    let rest = vectors.remainder();
    for (i, vector) in vectors.enumerate() {
        visit(i * Pairs::<S>::LEN, Pairs::load(simd, vector));
    }
    if !rest.is_empty() {
        let cell = |lane| rest[Pairs::<S>::cell_in(lane).min(rest.len() - 1)];
        let g = Floats::<S>::from_fn(simd, |lane| cell(lane).g);
        let h = Floats::<S>::from_fn(simd, |lane| cell(lane).h);
        visit(cells.len() - rest.len(), Pairs { g, h });
    }
}
