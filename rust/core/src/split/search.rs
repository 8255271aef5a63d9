//! Choosing the best of a node's candidates.

use fearless_simd::Simd;

use super::candidates::{Candidates, Choice, Scratch, Sums};
use super::gain::Judge;
use super::{Context, Split, categories};
use crate::Result;
use crate::gradient::Pair;
use crate::kernels::lanes::Pairs;
use crate::kernels::scan::{greatest, position};
use crate::kernels::vectorized;
use crate::model::Rule;

/// What a search needs to know about its node.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    /// For each feature, whether the node may split on it.
    pub allowed: &'a [bool],
    pub rows: usize,
}

/// A finder, as the search sees it.
pub trait Source {
    /// Where the finder keeps a feature.
    type Place: Copy;

    /// A feature's sums, which may be worked out in `buffer`.
    fn sums<'s>(&'s self, place: Self::Place, buffer: &'s mut Vec<Pair>) -> Sums<'s>;
}

/// The split that gains most; of equal gains, the lowest feature's and then the lowest threshold's.
pub fn best_split<F: Source>(
    source: &F,
    features: impl Iterator<Item = (usize, F::Place)>,
    total: Pair,
    query: Query,
    context: &Context,
) -> Result<Option<Split>> {
    let features = features.filter(|&(feature, _)| query.allowed[feature]);
    let rules = categories::Rules::new(context.params, total.h / query.rows as f64);
    let search = Search { source, total, rules, context };
    let regularization = context.regularization;
    if regularization.is_plain() {
        vectorized!(simd => search.run(simd, &Judge::<_, true>::new(simd, regularization, total), features))
    } else {
        vectorized!(simd => search.run(simd, &Judge::<_, false>::new(simd, regularization, total), features))
    }
}

struct Search<'a, F> {
    source: &'a F,
    total: Pair,
    rules: categories::Rules,
    context: &'a Context<'a>,
}

impl<F: Source> Search<'_, F> {
    /// Rates every feature by its best merit alone, and then goes back to the winner for the rest.
    #[inline(always)]
    fn run<S: Simd, const PLAIN: bool>(
        &self,
        simd: S,
        judge: &Judge<S, PLAIN>,
        features: impl Iterator<Item = (usize, F::Place)>,
    ) -> Result<Option<Split>> {
        let room = &mut Default::default();
        let (mut best, mut merit) = (None, 0.0);
        for (feature, place) in features {
            let found = best_merit(simd, judge, &self.candidates(feature, place, room)?);
            if found > merit || (found == merit && best.is_some_and(|(best, _)| feature < best)) {
                (best, merit) = (Some((feature, place)), found);
            }
        }
        let (Some((feature, place)), Some(gain)) = (best, judge.gain(merit)) else {
            return Ok(None);
        };
        let candidates = self.candidates(feature, place, room)?;
        Ok(locate(simd, judge, &candidates, merit).map(|(position, deducted)| {
            let (cuts, total) = (&self.context.bins.cuts[feature], self.total);
            let Choice { test, left, missing_left } =
                candidates.choose(position, deducted, cuts, total);
            // With none to learn from, missing values follow the heavier child.
            let missing_left = missing_left.unwrap_or(2.0 * left.h >= total.h);
            let rule = Rule { feature: feature as u32, test, missing_left };
            Split { rule, merit, gain, sums: [left, total - left] }
        }))
    }

    #[inline(always)]
    fn candidates<'s>(
        &'s self,
        feature: usize,
        place: F::Place,
        (buffer, scratch): &'s mut (Vec<Pair>, Scratch),
    ) -> Result<Candidates<'s>> {
        let (sums, cuts) = (self.source.sums(place, buffer), &self.context.bins.cuts[feature]);
        Candidates::new(sums, cuts, self.total, &self.rules, scratch)
    }
}

#[inline(always)]
fn best_merit<S: Simd, const PLAIN: bool>(
    simd: S,
    judge: &Judge<S, PLAIN>,
    candidates: &Candidates,
) -> f64 {
    let merit = greatest(
        simd,
        candidates.lefts,
        #[inline(always)]
        |lefts| judge.merit(lefts),
    );
    if candidates.missing.is_zero() {
        return merit;
    }
    let missing = Pairs::splat(simd, candidates.missing);
    merit.max(greatest(
        simd,
        candidates.lefts_with_missing_right(),
        #[inline(always)]
        |lefts| judge.merit(lefts - missing),
    ))
}

/// The first position that has the given merit, and what to deduct there to get the left child:
/// nothing, which leaves the missing rows in it, or those rows.
#[inline(always)]
fn locate<S: Simd, const PLAIN: bool>(
    simd: S,
    judge: &Judge<S, PLAIN>,
    candidates: &Candidates,
    merit: f64,
) -> Option<(usize, Pair)> {
    let first = position(
        simd,
        candidates.lefts,
        #[inline(always)]
        |lefts| judge.merit(lefts),
        merit,
    );
    let missing_left = first.map(|position| (position, Pair::ZERO));
    if candidates.missing.is_zero() {
        return missing_left;
    }
    let (lefts, missing) =
        (candidates.lefts_with_missing_right(), Pairs::splat(simd, candidates.missing));
    let earlier = &lefts[..lefts.len().min(first.unwrap_or(usize::MAX))];
    let found = position(
        simd,
        earlier,
        #[inline(always)]
        |lefts| judge.merit(lefts - missing),
        merit,
    );
    found.map(|position| (position, candidates.missing)).or(missing_left)
}
