//! Leaf weights, and the gain of a split.
//!
//! A leaf whose rows sum to G and H gets the weight w that minimises `2Gw + (H + λ)w² + 2α|w|`,
//! and scores the negative of that minimum. A split gains its children's scores less its own. As in
//! XGBoost there is no factor ½, so that its `gamma` carries over.

use fearless_simd::prelude::*;

use super::candidates::Candidates;
use crate::Params;
use crate::gradient::Pair;
use crate::kernels::lanes::{Floats, Pairs};
use crate::kernels::scan::greatest;
use crate::kernels::vectorized;

/// A gain under this share of the node's own score may be nothing but rounding.
const LEAST_RELATIVE_GAIN: f64 = 1e-12;

/// The weights that monotone constraints leave open to a node and all below it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub least: f64,
    pub most: f64,
}

impl Bounds {
    pub const OPEN: Self = Self { least: f64::NEG_INFINITY, most: f64::INFINITY };
}

#[derive(Clone, Copy, Debug)]
pub struct Regularization {
    lambda: f64,
    alpha: f64,
    max_weight: f64,
    /// Above zero, so that no child is empty.
    pub min_child_weight: f64,
}

impl Regularization {
    pub fn new(params: &Params) -> Self {
        Self {
            lambda: params.reg_lambda,
            alpha: params.reg_alpha,
            max_weight: params.max_delta_step.unwrap_or(f64::INFINITY),
            min_child_weight: params.min_child_weight.max(f64::MIN_POSITIVE),
        }
    }

    /// A sum of Hessians that is too small to matter beside the regularisation.
    pub fn damping(&self) -> f64 {
        self.lambda.max(self.min_child_weight)
    }

    /// A leaf's weight, before the learning rate.
    pub fn weight(&self, sum: Pair, bounds: Bounds) -> f64 {
        vectorized!(simd => self.weigh(Pairs::splat(simd, sum), bounds).0[0]) + 0.0
    }

    /// Each weight, and its score.
    #[inline(always)]
    pub fn weigh<S: Simd>(&self, sum: Pairs<S>, bounds: Bounds) -> (Floats<S>, Floats<S>) {
        let curvature = sum.h + self.lambda;
        let size = ((sum.g.abs() - self.alpha) / curvature).max(0.0).min(self.max_weight);
        let free = sum
            .h
            .simd_gt(0.0)
            .select(size.copysign(-sum.g), Floats::<S>::splat(sum.g.token(), 0.0));
        let weight = free.max(bounds.least).min(bounds.most);
        let (size, pull) = (weight.abs(), weight.simd_lt(0.0).select(sum.g, -sum.g));
        (weight, size * ((pull - self.alpha) * 2.0 - curvature * size))
    }

    /// Whether w = −G/(H + λ).
    pub fn is_plain(&self) -> bool {
        self.alpha == 0.0 && self.max_weight == f64::INFINITY
    }
}

/// Whether a gain is more than the rounding of scores as large as the node's own.
pub fn is_real(gain: f64, own_score: f64) -> bool {
    gain > LEAST_RELATIVE_GAIN * own_score.abs()
}

/// Rates the splits of a node with one output and plain weights.
///
/// There the gain rearranges to `merit/(H + 2λ) − cost`, with one division for each candidate and
/// no cancellation between large scores.
#[derive(Clone, Copy)]
pub struct Judge<S: Simd> {
    simd: S,
    regularization: Regularization,
    total: Pair,
}

impl<S: Simd> Judge<S> {
    #[inline(always)]
    pub fn new(simd: S, regularization: Regularization, total: Pair) -> Self {
        Self { simd, regularization, total }
    }

    /// The merit of each left child; zero if either child would be too light.
    #[inline(always)]
    pub fn merit(&self, left: Pairs<S>) -> Floats<S> {
        let lambda = self.regularization.lambda;
        let right = Pairs::splat(self.simd, self.total) - left;
        let (a, b) = (left.h + lambda, right.h + lambda);
        let imbalance = left.g * b - right.g * a;
        self.if_heavy(left, right, imbalance / (a * b) * imbalance)
    }

    /// The greatest merit of `lefts`, and of `others` once the `missing` rows are sent right.
    #[inline(always)]
    pub fn best_merit(&self, [lefts, others]: [&[Pair]; 2], missing: Pair) -> f64 {
        self.best_of(
            [lefts, others],
            missing,
            #[inline(always)]
            |left| self.merit(left),
        )
    }

    /// No candidate's children score more than this together, whatever limits their weights.
    #[inline(always)]
    pub fn most_score(&self, &Candidates { lefts, missing, .. }: &Candidates) -> f64 {
        let (Self { simd, regularization, total }, Pair { g, h }) = (*self, self.total);
        if regularization.alpha == 0.0 {
            let merit = self.best_merit([lefts; 2], missing);
            return (merit + g * g) / (h + 2.0 * regularization.lambda);
        }
        self.best_of(
            [lefts; 2],
            missing,
            #[inline(always)]
            |left| {
                let right = Pairs::splat(simd, total) - left;
                let scores = regularization.weigh(left, Bounds::OPEN).1
                    + regularization.weigh(right, Bounds::OPEN).1;
                self.if_heavy(left, right, scores)
            },
        )
    }

    #[inline(always)]
    fn best_of(
        &self,
        [lefts, others]: [&[Pair]; 2],
        missing: Pair,
        rate: impl Fn(Pairs<S>) -> Floats<S> + Copy,
    ) -> f64 {
        let best = greatest(self.simd, lefts, rate);
        if missing.is_zero() {
            return best;
        }
        let missing = Pairs::splat(self.simd, missing);
        best.max(greatest(
            self.simd,
            others,
            #[inline(always)]
            |left| rate(left - missing),
        ))
    }

    /// The ratings, but zero where either child would be too light.
    #[inline(always)]
    fn if_heavy(&self, left: Pairs<S>, right: Pairs<S>, ratings: Floats<S>) -> Floats<S> {
        let is_heavy = left.h.min(right.h).simd_ge(self.regularization.min_child_weight);
        Floats::<S>::from_bits(ratings.to_bits() & is_heavy.to_vector().bitcast::<S::u64s>())
    }

    /// The gain of a split with the given merit, if it is more than rounding.
    #[inline(always)]
    pub fn gain(&self, merit: f64) -> Option<f64> {
        let own_score =
            self.regularization.weigh(Pairs::splat(self.simd, self.total), Bounds::OPEN).1[0];
        let lambda = self.regularization.lambda;
        let heavy = self.total.h + 2.0 * lambda;
        Some(merit / heavy - own_score * (lambda / heavy)).filter(|&gain| is_real(gain, own_score))
    }
}
