//! Searching sorted rows.
//!
//! Values are never looked at on the first pass, which allows a cut after every row. Some of those
//! cuts fall between equal values, so a stretch of rows gets only a bound on its merit. The few
//! stretches whose bound could win are then rated properly.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fearless_simd::Simd;

use super::candidates::Sums;
use super::exact::{Ordered, SortedRows};
use super::gain::Judge;
use super::search::{self, Query, Source};
use super::spares::Loan;
use super::{Channels, Context, Split};
use crate::Result;
use crate::gradient::Pair;
use crate::kernels::sorted::{BOX_ROWS, boxes, running_sums};
use crate::kernels::vectorized;

const STRETCH: usize = 4 * BOX_ROWS;
/// In a smaller node, boxes are too loose.
const LEAST_BOXED_ROWS: usize = 768;
/// More than the share by which the merit of a split that is worth making can be off.
const ROUNDING: f64 = 1e-8;

/// Some of a node's rows, in the order of one column.
#[derive(Clone, Copy)]
struct Stretch {
    column: usize,
    start: usize,
    /// The sum of the column's missing rows.
    missing: Pair,
    /// The sum of all the rows before the start.
    before: Pair,
    /// No cut in the stretch has more merit.
    bound: f64,
}

pub fn best_split(node: &SortedRows, query: Query, context: &Context) -> Result<Option<Split>> {
    if node.len < 2 {
        return Ok(None);
    }
    let columns = (0..node.columns.len()).filter(|&i| query.allowed[node.columns[i].feature]);
    let work = node.len * node.columns.len();
    if !context.is_plain() || context.params.extra_trees || context.has_finer_limbs() {
        let splits = context.threads.map(5 * work, columns, |column| {
            search::best_split(&Values::all(node, node.ordered(column), context)?, query, context)
        })?;
        return Ok(splits.into_iter().fold(None, Split::better));
    }
    let scan = Scan { node, total: query.total, context };
    let parts = context.threads.fold(
        work,
        columns,
        || Ok(Vec::new()),
        |stretches, column| {
            vectorized!(simd => scan.bound(simd, column, stretches));
            Ok(())
        },
    )?;
    let Some(best) = scan.best_of(&parts.concat()) else { return Ok(None) };
    search::best_split(&[scan.values_around(best)?], query, context)
}

/// The search of a node with one channel, whose sums are exact.
struct Scan<'a> {
    node: &'a SortedRows<'a>,
    total: Pair,
    context: &'a Context<'a>,
}

impl<'a> Scan<'a> {
    /// Appends the stretches of a column.
    #[inline(always)]
    fn bound<S: Simd>(&self, simd: S, column: usize, stretches: &mut Vec<Stretch>) {
        let (ordered, pairs) = (self.node.ordered(column), self.node.pairs(0));
        let gaps =
            ordered.order.iter().take_while(|&&n| ordered.column.has_gaps && ordered.bin(n) == 0);
        let missing = gaps.fold(Pair::ZERO, |sum, &number| sum + pairs[number as usize]);
        let judge = Judge::new(simd, self.context.regularization, self.total);
        let (mut before, mut lefts) = (Pair::ZERO, [Pair::ZERO; STRETCH]);
        for (order, start) in ordered.order.chunks(STRETCH).zip((0..).step_by(STRETCH)) {
            let (bound, after) =
                self.bound_by_boxes(simd, &judge, order, before, missing).unwrap_or_else(
                    #[inline(always)]
                    || {
                        let after = running_sums(order, pairs, before, &mut lefts);
                        (judge.best_merit([&lefts[..order.len()]; 2], missing), after)
                    },
                );
            stretches.push(Stretch { column, start, missing, before, bound });
            before = after;
        }
    }

    /// A stretch's bound and its last sum, unless some of its cuts could leave a child too light.
    ///
    /// Merit is convex in the left child's sum, so within a box it is greatest at a corner.
    #[inline(always)]
    fn bound_by_boxes<S: Simd>(
        &self,
        simd: S,
        judge: &Judge<S>,
        order: &[u32],
        before: Pair,
        missing: Pair,
    ) -> Option<(f64, Pair)> {
        let least = self.context.regularization.min_child_weight;
        if self.node.len < LEAST_BOXED_ROWS || before.h - missing.h < least {
            return None;
        }
        let (corners, after) =
            boxes(simd, order.as_chunks().0.first_chunk()?, self.node.pairs(0), before);
        let bound = judge.best_merit([corners.as_flattened(); 2], missing);
        (self.total.h - after.h >= least).then_some((bound * (1.0 + ROUNDING), after))
    }

    /// The first stretch with the greatest merit, if any has merit.
    fn best_of(&self, stretches: &[Stretch]) -> Option<Stretch> {
        // Merits are not negative, so their bits order as they do.
        let rank = |merit: f64, i: usize| {
            (merit.to_bits(), Reverse((stretches[i].column, stretches[i].start)), i)
        };
        let highest = (0..stretches.len()).map(|i| rank(stretches[i].bound, i)).max()?.2;
        let mut best = rank(self.merit(stretches[highest]), highest);
        let others = (0..stretches.len()).filter(|&i| i != highest);
        let hopes = others.map(|i| rank(stretches[i].bound, i));
        let mut hopes: BinaryHeap<_> = hopes.filter(|&hope| hope.0 > 0 && hope > best).collect();
        while let Some((.., i)) = hopes.pop().filter(|&hope| hope > best) {
            best = best.max(rank(self.merit(stretches[i]), i));
        }
        (best.0 > 0).then(|| stretches[best.2])
    }

    /// The greatest merit of a stretch's cuts between different values.
    fn merit(&self, Stretch { column, start, missing, before, .. }: Stretch) -> f64 {
        let (ordered, pairs) = (self.node.ordered(column), self.node.pairs(0));
        let (mut lefts, mut len, mut sum) = ([Pair::ZERO; STRETCH], 0, before);
        let mut bin = ordered.bin(ordered.order[start]);
        for two in ordered.order[start..].windows(2).take(STRETCH) {
            sum += pairs[two[0] as usize];
            lefts[len] = sum;
            let next = ordered.bin(two[1]);
            len += usize::from(std::mem::replace(&mut bin, next) != next);
        }
        vectorized!(simd => {
            let judge = Judge::new(simd, self.context.regularization, self.total);
            judge.best_merit([&lefts[..len]; 2], missing)
        })
    }

    /// The values of one stretch. Those before it, and those after, each count as one.
    fn values_around(&self, stretch: Stretch) -> Result<Values<'a>> {
        let Stretch { column, start, missing, before, .. } = stretch;
        let (ordered, pairs) = (self.node.ordered(column), self.node.pairs(0));
        let (order, end) = (ordered.order, (start + STRETCH).min(self.node.len - 1));
        let inner = order[start..end].iter().map(|&n| (ordered.bin(n), pairs[n as usize]));
        let after = inner.clone().fold(self.total - before, |rest, (_, pair)| rest - pair);
        let earlier = match order[..start].last().map(|&number| ordered.bin(number)) {
            Some(bin @ 1..) if ordered.bin(order[0]) == 0 => {
                [Some((0, missing)), Some((bin, before - missing))]
            }
            bin => [bin.map(|bin| (bin, before)), None],
        };
        let parts = earlier.into_iter().flatten().chain(inner);
        Values::new(
            ordered.column.feature,
            parts.chain([(ordered.bin(order[end]), after)]),
            STRETCH + 3,
            self.context,
        )
    }
}

/// The running sums by distinct value in one channel.
struct Values<'a> {
    feature: usize,
    bins: Loan<'a, u32>,
    sums: Loan<'a, Pair>,
    len: usize,
    total: Pair,
}

impl<'a> Values<'a> {
    /// Sums at most so many parts, by ascending bin.
    #[inline(always)]
    fn new(
        feature: usize,
        parts: impl Iterator<Item = (u32, Pair)>,
        most: usize,
        context: &Context<'a>,
    ) -> Result<Self> {
        let mut bins = context.spares.listed_cells.borrow(most)?;
        let mut sums = context.spares.listed_sums.borrow(most)?;
        let (mut len, mut total, mut last) = (0, Pair::ZERO, u32::MAX);
        let (bins_out, sums_out) = (&mut *bins, &mut *sums);
        // Adds to the last value, or starts a new one, without a branch.
        for (bin, pair) in parts {
            len += usize::from(bin != last);
            (last, total) = (bin, total + pair);
            (bins_out[len - 1], sums_out[len - 1]) = (bin, total);
        }
        Ok(Self { feature, bins, sums, len, total })
    }

    /// All of a column's values, in each channel.
    fn all(node: &SortedRows, ordered: Ordered, context: &Context<'a>) -> Result<Channels<Self>> {
        let bins = &mut context.spares.listed_cells.borrow(node.len)?[..node.len];
        bins.iter_mut().zip(ordered.order).for_each(|(bin, &number)| *bin = ordered.bin(number));
        let of_channel = |channel| {
            let pairs = node.pairs(channel);
            let parts = bins.iter().zip(ordered.order).map(|(&bin, &n)| (bin, pairs[n as usize]));
            Self::new(ordered.column.feature, parts, node.len, context)
        };
        (0..context.channels.len()).map(of_channel).collect()
    }
}

impl Source for Values<'_> {
    type Place = ();

    fn features(&self) -> impl Iterator<Item = (usize, ())> {
        std::iter::once((self.feature, ()))
    }

    fn total(&self) -> Pair {
        self.total
    }

    fn sums<'s>(&'s self, (): (), _: &'s mut Vec<Pair>) -> Sums<'s> {
        Sums::Running(&self.sums[..self.len], Some(&self.bins[..self.len]))
    }
}
