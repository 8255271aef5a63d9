//! Which sets of a category's levels are candidates for a split.
//!
//! With few levels, each is tried against the rest. With more, levels are sorted by their mean
//! gradient, and the best set is at one end of that order (Fisher, 1958). Means are shrunk towards
//! the node's. Among very many levels, one with too few rows to judge stays with the rest, or else any
//! column of identifiers would fit the training rows perfectly.
//! Missing values count as one more level.

use bytemuck::Zeroable;

use super::candidates::{ByBin, Choice};
use crate::data::{Cuts, order_key};
use crate::gradient::Pair;
use crate::kernels::memory::grow_to;
use crate::model::Test;
use crate::{Params, Result};

#[derive(Clone, Copy, Zeroable)]
pub struct Level {
    bin: u32,
    /// Its place among the sums that it came from.
    place: u32,
    sum: Pair,
}

/// Room to work in, kept from one feature to the next.
#[derive(Default)]
pub struct Room {
    levels: Vec<Level>,
    keys: Vec<i64>,
    sorted: Vec<Level>,
}

/// The settings, as they apply to one node.
pub struct Rules {
    max_cat_to_onehot: usize,
    max_cat_threshold: usize,
    /// `cat_smooth` rows' worth of Hessian.
    smoothing: f64,
}

/// Levels in the order that candidates take them.
#[derive(Clone, Copy)]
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

    /// Sets `lefts` to the candidates of a feature.
    pub fn group<'a>(
        &self,
        by_bin: ByBin,
        cuts: &Cuts,
        total: Pair,
        Room { levels, keys, sorted }: &'a mut Room,
        lefts: &mut Vec<Pair>,
    ) -> Result<Grouping<'a>> {
        let level_count = cuts.edges.len();
        let is_one_hot = level_count < self.max_cat_to_onehot;
        let least = if level_count > self.max_cat_threshold { self.smoothing * 0.999 } else { 0.0 };
        let (room, has_missing) = (grow_to(levels, by_bin.cells.len() + 1)?, &mut false);
        let (mut judged, mut place, least) = (0, 0, least.max(f64::MIN_POSITIVE));
        by_bin.for_each(
            total,
            #[inline(always)]
            |bin, sum| {
                *has_missing |= (bin == 0) & !sum.is_zero();
                room[judged] = Level { bin, place, sum };
                place += 1;
                judged += usize::from(sum.h >= least);
            },
        );
        let (levels, has_missing) = (&mut room[..judged], *has_missing);
        if is_one_hot {
            levels.sort_unstable_by_key(|level| level.bin);
            let grouping = Grouping { levels, rest: None, has_missing };
            grouping.fill(lefts, total, |level| level.sum);
            return Ok(grouping);
        }

        let keys = grow_to(keys, levels.len())?;
        let decode = self.rank(levels, (by_bin.usual_bin, level_count), total, keys);
        let (keys, rest) = self.extremes(keys);
        sorted.clear();
        sorted.extend(keys.iter().map(|&key| levels[decode(key)]));
        let grouping = Grouping { levels: sorted, rest: Some(rest), has_missing };
        grouping.fill(lefts, total, |level| level.sum);
        Ok(grouping)
    }

    /// Sets `keys` to sort as the levels' shrunk mean gradients less the node's, and then as their
    /// bins. Returns the way from a key to its level.
    ///
    /// Plain integers sort several times faster than records, so a key's last bits are its level.
    fn rank(
        &self,
        levels: &[Level],
        (usual_bin, level_count): (u32, usize),
        total: Pair,
        keys: &mut [i64],
    ) -> impl Fn(i64) -> usize + use<> {
        let (mask, mean) =
            ((2 * level_count + 2).next_power_of_two() as i64 - 1, total.g / total.h);
        for ((key, Level { sum, .. }), i) in keys.iter_mut().zip(levels).zip(0..) {
            let lean = (sum.g - mean * sum.h) / (sum.h + self.smoothing);
            *key = (order_key(lean) & !mask) | (2 * i + 1);
        }
        // The usual bin comes last. An even number puts it in its place among the others.
        let last = levels.len().saturating_sub(1);
        if levels.last().is_some_and(|level| level.bin == usual_bin) {
            let place = levels[..last].partition_point(|level| level.bin < usual_bin);
            keys[last] = (keys[last] & !mask) | (2 * place as i64);
        }
        move |key| if key & 1 == 1 { (key & mask) as usize / 2 } else { last }
    }

    /// The keys that lean furthest each way, sorted, and how many of those lean down.
    fn extremes<'a>(&self, keys: &'a mut [i64]) -> (&'a [i64], usize) {
        let downs = keys.iter().filter(|&&key| key < 0).count();
        let (low, high) =
            (downs.min(self.max_cat_threshold), (keys.len() - downs).min(self.max_cat_threshold));
        let dropped = keys.len() - low - high;
        if dropped > 0 {
            keys.select_nth_unstable(low);
            keys[low..].select_nth_unstable(dropped - 1);
            keys.copy_within(low + dropped.., low);
        }
        let kept = &mut keys[..low + high];
        kept.sort_unstable();
        (kept, low)
    }
}

impl Grouping<'_> {
    pub fn is_one_hot(&self) -> bool {
        self.rest.is_none()
    }

    /// Sets `lefts` to the candidates' sums.
    #[inline(always)]
    fn fill(&self, lefts: &mut Vec<Pair>, total: Pair, sum_of: impl Fn(&Level) -> Pair + Copy) {
        lefts.clear();
        let Some(rest) = self.rest else { return lefts.extend(self.levels.iter().map(sum_of)) };
        let ((low, high), mut sum) = (self.levels.split_at(rest), Pair::ZERO);
        let others = self.levels.iter().fold(total, |others, level| others - sum_of(level));
        let order = low.iter().map(sum_of).chain([others]).chain(high.iter().map(sum_of));
        lefts.extend(order.map(|part| {
            sum += part;
            sum
        }));
    }

    /// Sets `lefts` to the candidates' sums in another channel.
    pub fn for_channel(mut self, by_bin: ByBin, total: Pair, lefts: &mut Vec<Pair>) -> Self {
        let mut usual = Pair::ZERO;
        by_bin.for_each(total, |bin, sum| {
            self.has_missing |= (bin == 0) & !sum.is_zero();
            usual = sum;
        });
        self.fill(lefts, total, |level| {
            by_bin.sums.get(level.place as usize).copied().unwrap_or(usual)
        });
        self
    }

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
