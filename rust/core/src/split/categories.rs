//! Which sets of a category's levels are candidates for a split.
//!
//! With few levels, each is tried against the rest. With more, levels are sorted by their mean
//! gradient, and the best set is at one end of that order (Fisher, 1958). Means are shrunk towards
//! the node's. Among very many levels, one with too few rows to judge stays with the rest, or else any
//! column of identifiers would fit the training rows perfectly.
//! Missing values count as one more level.

use bytemuck::Zeroable;

use super::candidates::{ByBin, Choice};
use crate::data::order_key;
use crate::gradient::Pair;
use crate::kernels::memory::grow_to;
use crate::model::Test;
use crate::{Params, Result};

#[derive(Clone, Copy, Zeroable)]
pub struct Level {
    bin: u32,
    sum: Pair,
    /// The [`order_key`] of its shrunk mean gradient less the node's.
    rank: i64,
}

/// The settings, as they apply to one node.
pub struct Rules {
    max_cat_to_onehot: usize,
    max_cat_threshold: usize,
    /// `cat_smooth` rows' worth of Hessian.
    smoothing: f64,
}

/// Levels in the order that candidates take them.
pub struct Grouping<'a> {
    levels: &'a [Level],
    /// The position of all the other rows in that order; `None` for one level against the rest.
    rest: Option<usize>,
    has_missing: bool,
}

impl Rules {
    pub fn new(params: &Params, mean_hessian: f64) -> Self {
        let &Params { max_cat_to_onehot, max_cat_threshold, cat_smooth, .. } = params;
        Self { max_cat_to_onehot, max_cat_threshold, smoothing: cat_smooth * mean_hessian }
    }

    /// Sets `lefts` to the candidates of a feature that has `level_count` levels in all.
    pub fn group<'a>(
        &self,
        by_bin: ByBin,
        level_count: usize,
        total: Pair,
        room: &'a mut Vec<Level>,
        lefts: &mut Vec<Pair>,
    ) -> Result<Grouping<'a>> {
        let is_one_hot = level_count < self.max_cat_to_onehot;
        let least = if level_count > self.max_cat_threshold { self.smoothing * 0.999 } else { 0.0 };
        let (room, has_missing) = (grow_to(room, by_bin.cells.len() + 1)?, &mut false);
        let (mut judged, least) = (0, least.max(f64::MIN_POSITIVE));
        by_bin.for_each(
            total,
            #[inline(always)]
            |bin, sum| {
                *has_missing |= (bin == 0) & !sum.is_zero();
                room[judged] = Level { rank: 0, bin, sum };
                judged += usize::from(sum.h >= least);
            },
        );
        let (levels, has_missing) = (&mut room[..judged], *has_missing);
        lefts.clear();
        if is_one_hot {
            levels.sort_unstable_by_key(|level| level.bin);
            lefts.extend(levels.iter().map(|level| level.sum));
            return Ok(Grouping { levels, rest: None, has_missing });
        }

        let mean = total.g / total.h;
        for Level { sum, rank, .. } in &mut *levels {
            *rank = order_key((sum.g - mean * sum.h) / (sum.h + self.smoothing));
        }
        let (levels, rest) = self.extremes(levels);
        let (low, high) = levels.split_at(rest);
        let mut sum = Pair::ZERO;
        let others = levels.iter().fold(total, |others, level| others - level.sum);
        let order = low.iter().map(|l| l.sum).chain([others]).chain(high.iter().map(|l| l.sum));
        lefts.extend(order.map(|part| {
            sum += part;
            sum
        }));
        Ok(Grouping { levels, rest: Some(rest), has_missing })
    }

    /// The levels that lean furthest each way, sorted, and how many of those lean down.
    fn extremes<'a>(&self, levels: &'a mut [Level]) -> (&'a [Level], usize) {
        let order = |level: &Level| (i128::from(level.rank) << 32) | i128::from(level.bin);
        let downs = levels.iter().filter(|level| level.rank < 0).count();
        let (low, high) =
            (downs.min(self.max_cat_threshold), (levels.len() - downs).min(self.max_cat_threshold));
        let dropped = levels.len() - low - high;
        if dropped > 0 {
            levels.select_nth_unstable_by_key(low, order);
            levels[low..].select_nth_unstable_by_key(dropped - 1, order);
            levels.copy_within(low + dropped.., low);
        }
        let kept = &mut levels[..low + high];
        kept.sort_unstable_by_key(order);
        (kept, low)
    }
}

impl Grouping<'_> {
    /// The candidate at `position`, whose sum is `sum`. Its listed levels go left.
    pub fn choose(&self, position: usize, sum: Pair, total: Pair) -> Choice {
        let (listed, left) = match self.rest {
            None => (&self.levels[position..=position], sum),
            Some(rest) if position < rest => (&self.levels[..=position], sum),
            Some(_) => (&self.levels[position..], total - sum),
        };
        let mut levels: Vec<u32> =
            listed.iter().filter_map(|level| level.bin.checked_sub(1)).collect();
        levels.sort_unstable();
        let missing_left = self.has_missing.then_some(levels.len() < listed.len());
        Choice { test: Test::Among(levels.into()), left, missing_left }
    }
}
