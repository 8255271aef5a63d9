//! One split as the kernels see it, and the arithmetic that they share.
//!
//! Let each feature be known with probability t. A known feature sends the row its own way, and an
//! unknown one sends it both ways, in proportion to the covers. A feature's Shapley value is the
//! integral over t of the slope of the expected margin in that feature's probability. The slope is
//! a polynomial, so half as many points as a path has features give the integral exactly
//! (quadrature tree SHAP, arXiv 2605.04497).
//!
//! At each point, a branch sends a part `share + pull · known(t)` of what reaches it to its rarer
//! child, and the rest to the other. So one pass down finds the *flow* into each node, and one pass
//! up the *mean* of the leaves below it. The branch then credits its feature with
//!
//! ```text
//! pull · Σ weight(t) · known′(t) · flow · (mean of the rare child − mean of the common child)
//! ```
//!
//! A row *agrees* with an edge if it would take that edge and all those above it on the same
//! feature. The pull is zero for a row that does not agree with the last edge on this feature.

use fearless_simd::prelude::*;

use super::quadrature::Points;

/// The number of the edge into the root. Every row agrees with it.
pub const ROOT: usize = 0;

/// The edges to the rare and the common child of the branch that is at a place in some list.
#[inline(always)]
pub fn edges_from(place: usize) -> [usize; 2] {
    [2 * place + 2, 2 * place + 3]
}

/// The edges above a branch that it depends on.
#[derive(Clone, Copy)]
pub struct Above {
    /// The one into it.
    pub entry: u32,
    /// The last one on the same feature, or else [`ROOT`].
    pub earlier: u32,
}

#[derive(Clone, Copy)]
pub struct Branch {
    /// The position of its feature among those that the model uses.
    pub feature: u32,
    /// A row goes right if its key for this input is at least the limit.
    pub input: u32,
    pub limit: i8,
    pub is_right_rare: bool,
    /// For the rare child and the common one.
    pub is_leaf: [bool; 2],
    /// The rare child's share of the cover.
    pub share: f64,
    /// The product of the shares of the edges above it on the same feature.
    pub reach: f64,
    /// Edges are numbered by the places of the tree's branches.
    pub above: Above,
}

impl Branch {
    #[inline(always)]
    pub fn goes_rare(&self, key: i8) -> bool {
        (key >= self.limit) == self.is_right_rare
    }

    /// Whether a row agrees with each child's edge, given that for the earlier edge. −1 is true.
    #[inline(always)]
    pub fn agreement(&self, key: i8, earlier: i8) -> [i8; 2] {
        let goes_rare = -i8::from(self.goes_rare(key));
        [earlier & goes_rare, earlier & !goes_rare]
    }

    /// What knowing the feature adds to the rare child's share.
    #[inline(always)]
    pub fn pull(&self, agrees_rare: i8, agrees_earlier: i8) -> f64 {
        masked(1.0, agrees_rare) - masked(self.share, agrees_earlier)
    }

    /// At each point: the chance that the feature is known, given that an agreeing row got here;
    /// and the slope of that, times the point's weight.
    #[inline(always)]
    pub fn known<S: Simd, V: SimdFloat<S, Element = f64>>(&self, simd: S, at: &Points) -> [V; 2] {
        let t = V::from_slice(simd, &at.t[..V::LEN]);
        let weights = V::from_slice(simd, &at.weights[..V::LEN]);
        let one = V::splat(simd, 1.0);
        let inverse = one / ((one - t) * self.reach + t);
        [t * inverse, weights * self.reach * inverse * inverse]
    }

    /// The `reach` below each child's edge.
    #[inline(always)]
    pub fn reaches(&self) -> [f64; 2] {
        [self.reach * self.share, self.reach * (1.0 - self.share)]
    }
}

/// The value if the mask is −1, and zero if it is 0.
#[inline(always)]
pub fn masked(value: f64, mask: i8) -> f64 {
    f64::from_bits(value.to_bits() & i64::from(mask) as u64)
}
