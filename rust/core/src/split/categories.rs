//! Which sets of a category's levels are candidates for a split.
//!
//! With few levels, each is tried against the rest. With more, levels are sorted by their mean
//! gradient, and the best set is at one end of that order (Fisher, 1958). Means are shrunk towards
//! the node's, and a level with too few rows to judge stays with the rest, or else any column of
//! identifiers would fit the training rows perfectly. Missing values count as one more level.

use super::candidates::{ByBin, Choice};
use crate::data::order_key;
use crate::gradient::Pair;
use crate::kernels::memory::collect_into;
use crate::model::Test;
use crate::{Params, Result};

#[derive(Clone, Copy)]
pub struct Level {
    bin: u32,
    sum: Pair,
    /// Its shrunk mean gradient less the node's.
    lean: f64,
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
        levels: &'a mut Vec<Level>,
        lefts: &mut Vec<Pair>,
    ) -> Result<Grouping<'a>> {
        let is_one_hot = level_count < self.max_cat_to_onehot;
        let least = if is_one_hot { 0.0 } else { self.smoothing * 0.999 };
        let (mean, mut has_missing) = (total.g / total.h, false);
        let judged = by_bin.all(total).filter(|&(bin, sum)| {
            has_missing |= bin == 0 && !sum.is_zero();
            sum.h >= least && sum.h > 0.0
        });
        let level = |(bin, sum): (u32, Pair)| Level {
            bin,
            sum,
            lean: (sum.g - mean * sum.h) / (sum.h + self.smoothing),
        };
        collect_into(levels, by_bin.cells.len() + 1, judged.map(level))?;
        lefts.clear();
        if is_one_hot {
            levels.sort_unstable_by_key(|level| level.bin);
            lefts.extend(levels.iter().map(|level| level.sum));
            return Ok(Grouping { levels, rest: None, has_missing });
        }

        let rest = self.keep_extremes(levels);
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

    /// Keeps, sorted, the levels that lean furthest each way. Returns how many lean down.
    fn keep_extremes(&self, levels: &mut Vec<Level>) -> usize {
        let most = self.max_cat_threshold;
        let order = |level: &Level| (order_key(level.lean), level.bin);
        if levels.len() > 2 * most {
            let middle = levels.len() - 2 * most;
            levels.select_nth_unstable_by_key(most, order);
            levels[most..].select_nth_unstable_by_key(middle, order);
            levels.drain(most..most + middle);
        }
        levels.sort_unstable_by_key(order);
        let down = levels.partition_point(|level| level.lean < 0.0);
        levels.drain(down.min(most)..down.max(levels.len().saturating_sub(most)));
        down.min(most)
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
