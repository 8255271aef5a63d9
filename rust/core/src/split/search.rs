//! Choosing the best of a node's candidates.

use fearless_simd::Simd;

use super::candidates::{Candidates, Choice, Scratch, Sums};
use super::gain::{Bounds, Judge};
use super::{Context, Split, categories, general};
use crate::Result;
use crate::gradient::Pair;
use crate::kernels::lanes::Pairs;
use crate::kernels::scan::position;
use crate::kernels::vectorized;
use crate::random::Key;

/// What a search needs to know about its node.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    /// For each feature, whether the node may split on it.
    pub allowed: &'a [bool],
    pub rows: usize,
    /// The sum in the first channel.
    pub total: Pair,
    /// One for each output.
    pub bounds: &'a [Bounds],
    pub key: Key,
}

impl Query<'_> {
    /// What a feature's threshold is drawn by, under `extra_trees`.
    #[inline(always)]
    pub fn draw(&self, feature: usize) -> Key {
        // The streams before it are the node's children and its draw of features.
        self.key.child(3).child(feature as u64)
    }
}

/// One channel of a finder, as the search sees it.
pub trait Source {
    /// Where the finder keeps a feature.
    type Place: Copy;

    /// The features that it may have rows in.
    fn features(&self) -> impl Iterator<Item = (usize, Self::Place)>;

    fn total(&self) -> Pair;

    /// A feature's sums, which may be worked out in `buffer`.
    fn sums<'s>(&'s self, place: Self::Place, buffer: &'s mut Vec<Pair>) -> Sums<'s>;

    /// The same for the bins of the last channel, which `place` is in.
    fn sums_beside<'s>(
        &'s self,
        _last: &'s Self,
        place: Self::Place,
        buffer: &'s mut Vec<Pair>,
    ) -> Sums<'s> {
        self.sums(place, buffer)
    }
}

/// The split that gains most; of equal gains, the lowest feature's and then the lowest threshold's.
pub fn best_split<F: Source>(
    channels: &[F],
    query: Query,
    context: &Context,
) -> Result<Option<Split>> {
    // Of several channels that list their cells the last counts rows, so it has all that any has.
    let features =
        channels[channels.len() - 1].features().filter(|&(feature, _)| query.allowed[feature]);
    if !context.is_plain() {
        return general::best_split(channels, features, query, context);
    }
    let (source, total) = (&channels[0], channels[0].total());
    let rules = categories::Rules::new(context.params, total.h / query.rows as f64);
    let search = Search { source, total, rules, query, context };
    vectorized!(simd => search.run(simd, &Judge::new(simd, context.regularization, total), features))
}

/// The usual case, in which a [`Judge`] rates the candidates.
struct Search<'a, F> {
    source: &'a F,
    total: Pair,
    rules: categories::Rules,
    query: Query<'a>,
    context: &'a Context<'a>,
}

impl<F: Source> Search<'_, F> {
    /// Rates every feature by its best merit alone, and then goes back to the winner for the rest.
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        judge: &Judge<S>,
        features: impl Iterator<Item = (usize, F::Place)>,
    ) -> Result<Option<Split>> {
        let room = &mut self.context.spares.scratches.borrow_with(Default::default)[0];
        let (mut best, mut merit) = (None, 0.0);
        for (feature, place) in features {
            let offer = self.candidates(feature, place, room)?;
            let others =
                if offer.missing.is_zero() { &[] } else { offer.lefts_with_missing_right() };
            let found = judge.best_merit([offer.lefts, others], offer.missing);
            if found > merit || (found == merit && best.is_some_and(|(best, _)| feature < best)) {
                (best, merit) = (Some((feature, place)), found);
            }
        }
        let (Some((feature, place)), Some(gain)) = (best, judge.gain(merit)) else {
            return Ok(None);
        };
        let candidates = self.candidates(feature, place, room)?;
        Ok(locate(simd, judge, &candidates, merit).map(|(position, missing_right)| {
            let (cuts, total) = (&self.context.bins.cuts[feature], self.total);
            let Choice { test, left, missing_left } =
                candidates.choose(position, missing_right, cuts, total);
            Split::new(feature, test, missing_left, (merit, gain), [[left, total - left]].into(), 1)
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
        let mut offer = Candidates::new(sums, cuts, self.total, &self.rules, scratch)?;
        if self.context.params.extra_trees {
            offer.keep(offer.draw(self.query.draw(feature), self.total));
        }
        Ok(offer)
    }
}

/// The first position that has the given merit, and whether the missing rows go right there.
#[inline(always)]
fn locate<S: Simd>(
    simd: S,
    judge: &Judge<S>,
    candidates: &Candidates,
    merit: f64,
) -> Option<(usize, bool)> {
    let first = position(
        simd,
        candidates.lefts,
        #[inline(always)]
        |lefts| judge.merit(lefts),
        merit,
    );
    let missing_left = first.map(|position| (position, false));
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
    found.map(|position| (position, true)).or(missing_left)
}
