//! Choosing the best of a node's features and thresholds.

use fearless_simd::Simd;

use super::gain::Judge;
use super::{Regularization, Split};
use crate::gradient::Pair;
use crate::kernels::lanes::Pairs;
use crate::kernels::scan::{greatest, position};
use crate::kernels::vectorized;
use crate::model::Rule;

/// One feature of one node, ready to be searched.
#[derive(Clone, Copy)]
pub struct Candidates<'a> {
    pub feature: usize,
    /// Running sums by ascending value. Candidate `i` cuts after entry `i`.
    pub sums: &'a [Pair],
    /// Whether entry 0 is the rows whose value is missing.
    pub has_missing: bool,
}

impl Candidates<'_> {
    fn missing(&self) -> Pair {
        if self.has_missing { self.sums[0] } else { Pair::ZERO }
    }
}

/// The split that gains most; of equal gains, the first feature's and then the lowest threshold's.
///
/// `threshold` gives a candidate's threshold from its feature and position.
pub fn best_split<'a>(
    features: impl Iterator<Item = Candidates<'a>>,
    regularization: Regularization,
    threshold: impl FnOnce(usize, usize) -> f64,
) -> Option<Split> {
    let mut features = features.peekable();
    let total = *features.peek()?.sums.last()?;
    let (best, gain, position, deducted) = if regularization.is_plain() {
        vectorized!(simd => search(simd, &Judge::<_, true>::new(simd, regularization, total), features))
    } else {
        vectorized!(simd => search(simd, &Judge::<_, false>::new(simd, regularization, total), features))
    }?;
    let left = best.sums[position] - deducted;
    // With none to learn from, missing values follow the heavier child.
    let missing_left =
        if best.missing() == Pair::ZERO { 2.0 * left.h >= total.h } else { deducted == Pair::ZERO };
    let threshold = threshold(best.feature, position);
    let rule = Rule { feature: best.feature as u32, threshold, missing_left };
    Some(Split { rule, gain, sums: [left, total - left] })
}

/// The best feature, its gain, and where [`locate`] finds that.
#[inline(always)]
fn search<'a, S: Simd, const PLAIN: bool>(
    simd: S,
    judge: &Judge<S, PLAIN>,
    features: impl Iterator<Item = Candidates<'a>>,
) -> Option<(Candidates<'a>, f64, usize, Pair)> {
    let (mut best, mut best_merit) = (None, 0.0);
    for candidates in features {
        let mut merit = greatest(
            simd,
            candidates.sums,
            #[inline(always)]
            |sums| judge.merit(sums),
        );
        if candidates.missing() != Pair::ZERO {
            let missing = Pairs::splat(simd, candidates.missing());
            merit = merit.max(greatest(
                simd,
                candidates.sums,
                #[inline(always)]
                |sums| judge.merit(sums - missing),
            ));
        }
        if merit > best_merit {
            (best, best_merit) = (Some(candidates), merit);
        }
    }
    let (best, gain) = (best?, judge.gain(best_merit)?);
    let (position, deducted) = locate(simd, judge, &best, best_merit)?;
    Some((best, gain, position, deducted))
}

/// The first position that has the given merit, and what to deduct there to get the left child:
/// nothing, which leaves the missing rows in it, or those rows.
#[inline(always)]
fn locate<S: Simd, const PLAIN: bool>(
    simd: S,
    judge: &Judge<S, PLAIN>,
    best: &Candidates,
    merit: f64,
) -> Option<(usize, Pair)> {
    let mut first: Option<(usize, Pair)> = None;
    for &deducted in &[Pair::ZERO, best.missing()][..=usize::from(best.missing() != Pair::ZERO)] {
        let earlier = &best.sums[..first.map_or(best.sums.len(), |(position, _)| position)];
        let lanes = Pairs::splat(simd, deducted);
        let found = position(
            simd,
            earlier,
            #[inline(always)]
            |sums| judge.merit(sums - lanes),
            merit,
        );
        first = found.map(|position| (position, deducted)).or(first);
    }
    first
}
