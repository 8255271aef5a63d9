//! The search in full generality: for several outputs, counted rows, bounds and any penalty.
//!
//! A finder then has several channels: one for each output, and perhaps a last that counts rows.
//! All offer the same candidates, each with its own sums.

use fearless_simd::prelude::*;

use super::candidates::{Candidates, Choice, Scratch};
use super::categories::Rules;
use super::gain::{Judge, is_real};
use super::search::{Query, Source};
use super::{Channels, Context, Split};
use crate::Result;
use crate::data::{Binning, order_key};
use crate::gradient::Pair;
use crate::kernels::lanes::{Floats, Pairs, for_each_vector};
use crate::kernels::memory::grow_to;
use crate::kernels::vectorized;
use crate::model::Test;

/// Room to work in, kept from one feature to the next.
#[derive(Default)]
pub struct Room {
    channels: Vec<(Vec<Pair>, Scratch)>,
    /// For each candidate its children's scores, and then its left child's Hessians.
    tallies: Vec<f64>,
}

/// The best candidate of one feature.
#[derive(Clone, Copy)]
struct Best {
    gain: f64,
    position: usize,
    missing_right: bool,
}

pub fn best_split<F: Source>(
    sources: &[F],
    features: impl Iterator<Item = (usize, F::Place)>,
    query: Query,
    context: &Context,
) -> Result<Option<Split>> {
    let totals: Channels<_> = sources.iter().map(Source::total).collect();
    let score = |(&total, &bounds)| vectorized!(simd => context.regularization.weigh(Pairs::splat(simd, total), bounds).1[0]);
    let own_score = totals.iter().zip(query.bounds).map(score).sum();
    let search = Search { totals: &totals, own_score, query, context };
    let mut loan = context.spares.rooms.borrow_with(Room::default);
    let Room { channels, tallies } = &mut loan[0];
    channels.resize_with(sources.len(), Default::default);

    let mut best = None;
    for (reach, feature, place) in search.by_reach(sources, features, &mut channels[0])? {
        let rival = |best: &Option<Split>| best.as_ref().map_or(0.0, |best| best.gain);
        if reach < rival(&best) {
            break;
        }
        let cuts = &context.bins.cuts[feature];
        // Levels can be sorted by any output.
        let is_sorted =
            cuts.binning == Binning::Levels && cuts.edges.len() >= context.params.max_cat_to_onehot;
        for leader in 0..if is_sorted { query.bounds.len() } else { 1 } {
            let offers = search.offers(sources, (feature, place), leader, channels)?;
            let found = vectorized!(simd => search.rate(simd, &offers, feature, tallies))?;
            if found.gain >= rival(&best) && is_real(found.gain, own_score) {
                best = Split::better(best, Some(search.describe(&offers, feature, leader, found)));
            }
        }
    }
    Ok(best)
}

struct Search<'a> {
    totals: &'a [Pair],
    own_score: f64,
    query: Query<'a>,
    context: &'a Context<'a>,
}

impl Search<'_> {
    /// One feature's candidates in each channel.
    fn offers<'s, F: Source>(
        &self,
        sources: &'s [F],
        (feature, place): (usize, F::Place),
        leader: usize,
        rooms: &'s mut [(Vec<Pair>, Scratch)],
    ) -> Result<Vec<Candidates<'s>>> {
        let (cuts, last) = (&self.context.bins.cuts[feature], &sources[sources.len() - 1]);
        let mut parts = sources
            .iter()
            .zip(rooms)
            .zip(self.totals)
            .map(|((source, (buffer, scratch)), &total)| {
                (source.sums_beside(last, place, buffer), total, scratch)
            })
            .collect::<Vec<_>>();
        let (sums, total, scratch) = parts.remove(leader);
        let leading = Candidates::new(sums, cuts, total, &self.rules(leader), scratch)?;
        let others = parts
            .into_iter()
            .map(|(sums, total, scratch)| leading.alike(sums, cuts, total, scratch));
        let mut offers = Vec::with_capacity(sources.len());
        for offer in others {
            offers.push(offer?);
        }
        offers.insert(leader, leading);
        if self.context.params.extra_trees {
            let key = self.query.draw(feature);
            let output = key.child(0).below(self.query.bounds.len() as u64) as usize;
            let drawn = offers[output].draw(key, self.totals[output]);
            offers.iter_mut().for_each(|offer| offer.keep(drawn.clone()));
        }
        Ok(offers)
    }

    /// The features, each after a gain that it cannot exceed, the greatest first.
    ///
    /// Such a bound is several times quicker to find than a gain. Several outputs have none.
    fn by_reach<F: Source>(
        &self,
        sources: &[F],
        features: impl Iterator<Item = (usize, F::Place)>,
        (buffer, scratch): &mut (Vec<Pair>, Scratch),
    ) -> Result<Vec<(f64, usize, F::Place)>> {
        let mut all: Vec<_> = features.map(|(f, place)| (f64::INFINITY, f, place)).collect();
        if self.query.bounds.len() > 1 {
            return Ok(all);
        }
        let (total, last, rules) = (self.totals[0], &sources[sources.len() - 1], self.rules(0));
        vectorized!(simd => {
            let judge = Judge::new(simd, self.context.regularization, total);
            for (reach, feature, place) in &mut all {
                let sums = sources[0].sums_beside(last, *place, buffer);
                let offer = Candidates::new(sums, &self.context.bins.cuts[*feature], total, &rules, scratch)?;
                *reach = judge.most_score(&offer) * (1.0 + 1e-9) - self.own_score;
            }
            Result::Ok(())
        })?;
        all.sort_unstable_by_key(|&(reach, ..)| order_key(-reach));
        Ok(all)
    }

    fn rules(&self, leader: usize) -> Rules {
        Rules::new(self.context.params, self.totals[leader].h / self.query.rows as f64)
    }

    /// Of equal gains, the first candidate's, and there the one that sends missing rows left.
    #[inline(always)]
    fn rate<S: Simd>(
        &self,
        simd: S,
        offers: &[Candidates],
        feature: usize,
        tallies: &mut Vec<f64>,
    ) -> Result<Best> {
        let mut best = Best { gain: 0.0, position: 0, missing_right: false };
        let has_missing = offers.iter().any(|offer| !offer.missing.is_zero());
        for missing_right in [false, true].into_iter().take(1 + usize::from(has_missing)) {
            let trimmed =
                || offers.iter().map(|offer| offer.lefts_with_missing_right().len()).max();
            let len = if missing_right { trimmed().unwrap_or(0) } else { offers[0].lefts.len() };
            let padded = len.next_multiple_of(Pairs::<S>::LEN);
            let (gains, weights) = grow_to(tallies, 2 * padded)?.split_at_mut(padded);
            self.tally(simd, offers, (len, missing_right), feature, gains, weights);
            let outputs = self.query.bounds.len();
            let total: f64 = self.totals[..outputs].iter().map(|total| total.h).sum();
            let least = self.context.regularization.min_child_weight * outputs as f64;
            for (lane, (&gain, &weight)) in gains.iter().zip(&*weights).enumerate() {
                if gain >= best.gain && weight.min(total - weight) >= least {
                    let first = lane - lane % Pairs::<S>::LEN;
                    let position = (first + Pairs::<S>::cell_in(lane - first)).min(len - 1);
                    if gain > best.gain || position < best.position {
                        best = Best { gain, position, missing_right };
                    }
                }
            }
        }
        Ok(best)
    }

    /// Sets the first `len` candidates' gains, −∞ where one is barred, and left children's Hessians.
    #[inline(always)]
    fn tally<S: Simd>(
        &self,
        simd: S,
        offers: &[Candidates],
        (len, missing_right): (usize, bool),
        feature: usize,
        gains: &mut [f64],
        weights: &mut [f64],
    ) {
        let (params, regularization) = (self.context.params, self.context.regularization);
        let direction = f64::from(params.direction(feature));
        let (barred, zero) =
            (Floats::<S>::splat(simd, f64::NEG_INFINITY), Floats::<S>::splat(simd, 0.0));
        // The first candidate may only set missing values apart, which no direction applies to.
        let is_free = !missing_right
            && offers[0].first == 0
            && offers.iter().any(|offer| !offer.missing.is_zero());
        let first =
            Floats::<S>::from_fn(simd, |lane| if is_free && lane == 0 { 0.0 } else { direction });
        let later = Floats::<S>::splat(simd, direction);
        gains.fill(0.0);
        weights.fill(0.0);
        for (channel, (offer, &total)) in offers.iter().zip(self.totals).enumerate() {
            let deducted =
                Pairs::splat(simd, if missing_right { offer.missing } else { Pair::ZERO });
            let (total, bounds) =
                (Pairs::splat(simd, total), self.query.bounds.get(channel).copied());
            for_each_vector(
                simd,
                &offer.lefts[..len],
                #[inline(always)]
                |start, lefts| {
                    let (left, right) = (lefts - deducted, total - (lefts - deducted));
                    let Some(bounds) = bounds else {
                        let has_rows = left.h.min(right.h).simd_ge(params.min_samples_leaf as f64);
                        return add::<S>(&mut gains[start..], has_rows.select(zero, barred));
                    };
                    let (left_weight, left_score) = regularization.weigh(left, bounds);
                    let (right_weight, right_score) = regularization.weigh(right, bounds);
                    let direction = if start == 0 { first } else { later };
                    let is_backwards = ((right_weight - left_weight) * direction).simd_lt(0.0);
                    add::<S>(
                        &mut gains[start..],
                        is_backwards.select(barred, left_score + right_score),
                    );
                    add::<S>(&mut weights[start..], left.h);
                },
            );
        }
        gains.iter_mut().for_each(|gain| *gain -= self.own_score);
    }

    fn describe(&self, offers: &[Candidates], feature: usize, leader: usize, best: Best) -> Split {
        let cuts = &self.context.bins.cuts[feature];
        let choices = offers.iter().zip(self.totals);
        let mut choices: Channels<Choice> = choices
            .map(|(offer, &total)| offer.choose(best.position, best.missing_right, cuts, total))
            .collect();
        let sums =
            choices.iter().zip(self.totals).map(|(c, &total)| [c.left, total - c.left]).collect();
        let missing_left = choices.iter().find_map(|choice| choice.missing_left);
        // A bin that one channel finds empty may hold rows in another.
        let threshold =
            |choice: &Choice| if let Test::Below(t) = choice.test { Some(t) } else { None };
        let lowest = choices.iter().filter_map(threshold).reduce(f64::min);
        let test = lowest.map_or_else(|| choices.swap_remove(leader).test, Test::Below);
        Split::new(
            feature,
            test,
            missing_left,
            (best.gain, best.gain),
            sums,
            self.query.bounds.len(),
        )
    }
}

#[inline(always)]
fn add<S: Simd>(tallies: &mut [f64], more: Floats<S>) {
    let tallies = &mut tallies[..Floats::<S>::LEN];
    (Floats::<S>::from_slice(more.token(), tallies) + more).store_slice(tallies);
}
