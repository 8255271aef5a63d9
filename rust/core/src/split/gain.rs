//! Leaf weights, and the gain of a split.
//!
//! A leaf whose rows sum to G and H gets the weight w that minimises `2Gw + (H + λ)w² + 2α|w|`,
//! and scores the negative of that minimum. A split gains its children's scores less its own. As in
//! XGBoost there is no factor ½, so that its `gamma` carries over.

use super::Split;
use crate::Params;
use crate::gradient::Pair;
use crate::kernels::scan::greatest;
use crate::kernels::vectorized;
use crate::model::Rule;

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

/// One feature of one node, ready to be searched.
pub struct Candidates<'a> {
    pub feature: usize,
    /// Running sums by ascending value. Candidate `i` cuts after entry `i`.
    pub sums: &'a [Pair],
    /// Whether entry 0 is the rows whose value is missing.
    pub has_missing: bool,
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
    #[inline(always)]
    pub fn weight(&self, sum: Pair) -> f64 {
        let size = at_least((sum.g.abs() - self.alpha) / (sum.h + self.lambda), 0.0);
        let size = if size < self.max_weight { size } else { self.max_weight };
        if sum.h > 0.0 { size.copysign(-sum.g) } else { 0.0 }
    }

    #[inline(always)]
    fn score(&self, sum: Pair) -> f64 {
        let size = self.weight(sum).abs();
        size * (2.0 * (sum.g.abs() - self.alpha) - (sum.h + self.lambda) * size)
    }

    /// Replaces `best` if one of the candidates gains more. Of equal gains the lowest threshold
    /// wins. `threshold` gives the threshold of a candidate from its position.
    pub fn improve(
        &self,
        best: &mut Option<Split>,
        candidates: &Candidates,
        threshold: impl FnOnce(usize) -> f64,
    ) {
        let Some(&total) = candidates.sums.last() else { return };
        let own_score = self.score(total);
        let to_beat = best.map_or(LEAST_RELATIVE_GAIN * own_score, |best| best.gain);
        let found = if self.alpha == 0.0 && self.max_weight == f64::INFINITY {
            // With w = −G/(H + λ) the gain rearranges to a form with one division, and without
            // the cancellation between large scores. The second λ costs a constant.
            let heavy = total.h + 2.0 * self.lambda;
            let cost = own_score * self.lambda / heavy;
            self.search(candidates, to_beat, |merit| merit / heavy - cost, #[inline(always)] |left, right| {
                let (a, b) = (left.h + self.lambda, right.h + self.lambda);
                let imbalance = left.g * b - right.g * a;
                imbalance / (a * b) * imbalance
            })
        } else {
            self.search(candidates, to_beat, |merit| merit - own_score, #[inline(always)] |left, right| {
                self.score(left) + self.score(right)
            })
        };
        if let Some(Found { position, missing_left, left, gain }) = found {
            let rule = Rule { feature: candidates.feature as u32, threshold: threshold(position), missing_left };
            *best = Some(Split { rule, gain, sums: [left, total - left] });
        }
    }

    /// Finds the candidate of greatest `merit`, if its `gain`, which rises with merit, is enough.
    fn search(
        &self,
        candidates: &Candidates,
        to_beat: f64,
        gain: impl Fn(f64) -> f64,
        merit: impl Fn(Pair, Pair) -> f64 + Copy,
    ) -> Option<Found> {
        let (&total, sums) = candidates.sums.split_last()?;
        let missing = if candidates.has_missing { candidates.sums[0] } else { Pair::ZERO };
        let least = self.min_child_weight;
        let merit = move |left: Pair| {
            let right = total - left;
            let merit = merit(left, right);
            if (left.h >= least) & (right.h >= least) { at_least(merit, 0.0) } else { 0.0 }
        };
        // The running sums start with the missing rows, which puts those on the left.
        let mut top = vectorized!(greatest(sums, merit));
        if missing != Pair::ZERO {
            top = top.max(vectorized!(greatest(sums, move |sum| merit(sum - missing))));
        }
        if top == 0.0 || gain(top) <= to_beat {
            return None;
        }
        sums.iter().enumerate().find_map(|(position, &sum)| {
            let left = [sum, sum - missing].into_iter().find(|&left| merit(left) == top)?;
            // With none to learn from, missing values follow the heavier child.
            let missing_left = if missing == Pair::ZERO { 2.0 * left.h >= total.h } else { left == sum };
            Some(Found { position, missing_left, left, gain: gain(top) })
        })
    }
}

struct Found {
    position: usize,
    missing_left: bool,
    left: Pair,
    gain: f64,
}

/// `f64::max` as one instruction: NaN gives `least`.
#[inline(always)]
fn at_least(value: f64, least: f64) -> f64 {
    if value > least { value } else { least }
}
