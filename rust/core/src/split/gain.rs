//! Leaf weights, and the gain of a split.
//!
//! A leaf whose rows sum to G and H gets the weight w that minimises `2Gw + (H + λ)w² + 2α|w|`,
//! and scores the negative of that minimum. A split gains its children's scores less its own. As in
//! XGBoost there is no factor ½, so that its `gamma` carries over.

use fearless_simd::prelude::*;

use crate::Params;
use crate::gradient::Pair;
use crate::kernels::lanes::{Floats, Pairs};
use crate::kernels::vectorized;

/// A gain under this share of the node's own score may be nothing but rounding.
const LEAST_RELATIVE_GAIN: f64 = 1e-12;

#[derive(Clone, Copy, Debug)]
pub struct Regularization {
    lambda: f64,
    alpha: f64,
    max_weight: f64,
    /// Above zero, so that no child is empty.
    min_child_weight: f64,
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

    /// Whether a node is heavy enough for two children.
    pub fn can_split(&self, sum: Pair) -> bool {
        sum.h >= 2.0 * self.min_child_weight
    }

    /// A leaf's weight, before the learning rate.
    pub fn weight(&self, sum: Pair) -> f64 {
        let size = || vectorized!(simd => self.weight_size(Pairs::splat(simd, sum))[0]);
        if sum.h > 0.0 { size().copysign(-sum.g) + 0.0 } else { 0.0 }
    }

    /// |w| = (|G| − α)/(H + λ), kept between zero and the limit.
    #[inline(always)]
    fn weight_size<S: Simd>(&self, sum: Pairs<S>) -> Floats<S> {
        ((sum.g.abs() - self.alpha) / (sum.h + self.lambda)).max(0.0).min(self.max_weight)
    }

    #[inline(always)]
    fn score<S: Simd>(&self, sum: Pairs<S>) -> Floats<S> {
        let size = self.weight_size(sum);
        size * ((sum.g.abs() - self.alpha) * 2.0 - (sum.h + self.lambda) * size)
    }

    /// Whether w = −G/(H + λ).
    pub fn is_plain(&self) -> bool {
        self.alpha == 0.0 && self.max_weight == f64::INFINITY
    }
}

/// Rates the splits of one node.
///
/// Candidates are compared by merit, which rises with gain and takes less to compute. When the
/// weight is `PLAIN`, the gain rearranges to `merit/(H + 2λ) − cost`, with one division for each
/// candidate and no cancellation between large scores. Otherwise merit is the children's scores.
#[derive(Clone, Copy)]
pub struct Judge<S: Simd, const PLAIN: bool> {
    simd: S,
    regularization: Regularization,
    total: Pair,
    own_score: f64,
}

impl<S: Simd, const PLAIN: bool> Judge<S, PLAIN> {
    #[inline(always)]
    pub fn new(simd: S, regularization: Regularization, total: Pair) -> Self {
        let own_score = regularization.score(Pairs::splat(simd, total))[0];
        Self { simd, regularization, total, own_score }
    }

    /// The merit of each left child; zero if either child would be too light.
    #[inline(always)]
    pub fn merit(&self, left: Pairs<S>) -> Floats<S> {
        let Regularization { lambda, min_child_weight, .. } = self.regularization;
        let right = Pairs::splat(self.simd, self.total) - left;
        let merit = if PLAIN {
            let (a, b) = (left.h + lambda, right.h + lambda);
            let imbalance = left.g * b - right.g * a;
            imbalance / (a * b) * imbalance
        } else {
            self.regularization.score(left) + self.regularization.score(right)
        };
        let is_allowed = left.h.min(right.h).simd_ge(min_child_weight);
        Floats::<S>::from_bits(merit.to_bits() & is_allowed.to_vector().bitcast::<S::u64s>())
    }

    /// The gain of a split with the given merit, if it is more than rounding.
    pub fn gain(&self, merit: f64) -> Option<f64> {
        let gain = if PLAIN {
            let lambda = self.regularization.lambda;
            let heavy = self.total.h + 2.0 * lambda;
            merit / heavy - self.own_score * (lambda / heavy)
        } else {
            merit - self.own_score
        };
        (gain > LEAST_RELATIVE_GAIN * self.own_score).then_some(gain)
    }
}
