//! Where one bin of a feature ends and the next begins.

use super::survey::Survey;

/// The most bins that a byte can number.
pub const BYTE_BINS: usize = 256;

/// What a feature's bins stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binning {
    /// Ranges of values, whose edges are the only thresholds.
    #[default]
    Quantiles,
    /// One value each.
    Exact,
    /// One level of a category each.
    Levels,
}

/// A feature's bins. A value's bin is the number of edges that are not above it.
#[derive(Clone, Debug, Default)]
pub struct Cuts {
    pub binning: Binning,
    /// Ascending. Edge `i` is the least value of bin `i + 1`.
    pub edges: Vec<f64>,
    /// Whether bin 0 holds the missing values and nothing else.
    pub has_missing: bool,
}

impl Cuts {
    /// At most `max_bin` bins of about equal frequency, and one more for missing values, unless
    /// just that one would outgrow a byte.
    pub fn quantiles(survey: &Survey, max_bin: usize) -> Self {
        let Survey { counts, has_missing, .. } = survey;
        let bins = max_bin - usize::from(*has_missing && max_bin == BYTE_BINS);
        // NaN is the only value that is not at least −∞, so this edge sets it apart.
        let missing_edge = (*has_missing && !counts.is_empty()).then_some(f64::NEG_INFINITY);
        let sizes =
            survey.masses.clone().unwrap_or_else(|| counts.iter().map(|count| count.1).collect());
        let starts = bin_starts(&sizes, bins).into_iter();
        let edges = starts.map(|start| midpoint(counts[start - 1].0, counts[start].0));
        let edges = missing_edge.into_iter().chain(edges).collect();
        Self { binning: Binning::Quantiles, edges, has_missing: *has_missing }
    }

    /// With a bin for missing values, if one is needed.
    pub fn with_missing(mut self, is_needed: bool) -> Self {
        if is_needed && !std::mem::replace(&mut self.has_missing, true) {
            self.edges.insert(0, f64::NEG_INFINITY);
        }
        self
    }

    pub fn exact(values: Vec<f64>) -> Self {
        Self { binning: Binning::Exact, edges: values, has_missing: true }
    }

    pub fn levels(count: usize) -> Self {
        let edges = (0..count).map(|level| level as f64).collect();
        Self { binning: Binning::Levels, edges, has_missing: true }
    }

    pub fn bins(&self) -> usize {
        self.edges.len() + 1
    }

    #[inline]
    pub fn bin(&self, value: f64) -> u32 {
        match self.binning {
            Binning::Levels => ((value + 1.0) as u32).min(self.edges.len() as u32),
            _ => self.edges.partition_point(|&edge| edge <= value) as u32,
        }
    }

    /// The threshold between two bins that are neighbours in a node.
    pub fn threshold(&self, low: usize, high: usize) -> f64 {
        match self.binning {
            Binning::Exact if low == 0 => f64::NEG_INFINITY,
            Binning::Exact => midpoint(self.edges[low - 1], self.edges[high - 1]),
            _ => self.edges[low],
        }
    }
}

/// The positions in `counts` at which the bins after the first start.
///
/// A value that would fill a bin gets one to itself, and the other values share the other bins
/// equally. So a column that is mostly zero still has fine bins elsewhere.
fn bin_starts(counts: &[u32], bins: usize) -> Vec<usize> {
    if counts.len() <= bins {
        return (1..counts.len()).collect();
    }
    let count_at = |position: usize| counts[position] as usize;
    let total: usize = (0..counts.len()).map(count_at).sum();
    let least_common = total.div_ceil(bins);
    let is_common = |position: usize| count_at(position) >= least_common;
    let common = || (0..counts.len()).filter(|&position| is_common(position));
    let mut common_ahead = common().count();
    let mut rows_to_share = total - common().map(count_at).sum::<usize>();

    let mut starts = Vec::new();
    let mut filled = 0;
    for next in 1..counts.len() {
        let bins_left = bins - starts.len();
        if bins_left == 1 {
            break;
        }
        if is_common(next - 1) {
            common_ahead -= 1;
        } else {
            filled += count_at(next - 1);
        }
        let sharing_bins = bins_left.saturating_sub(common_ahead);
        // Full once half of the next value's rows would spill over.
        let is_full = (2 * filled + count_at(next)) * sharing_bins > 2 * rows_to_share;
        let rest_fit = counts.len() - next < bins_left;
        if is_full || rest_fit || is_common(next - 1) || is_common(next) {
            starts.push(next);
            rows_to_share -= std::mem::take(&mut filled);
        }
    }
    starts
}

/// A threshold that `low` is below and `high` is not: midway, where floats allow it.
fn midpoint(low: f64, high: f64) -> f64 {
    let middle = low.max(f64::MIN).midpoint(high.min(f64::MAX));
    if low < middle { middle } else { high }
}

/// An integer that orders as `value` does, with both zeros alike. Not for NaN.
#[inline(always)]
pub fn order_key(value: f64) -> i64 {
    flip_negative((value + 0.0).to_bits() as i64)
}

/// The value with a given [`order_key`].
#[inline(always)]
pub fn from_order_key(key: i64) -> f64 {
    f64::from_bits(flip_negative(key) as u64)
}

#[inline(always)]
fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn every_bin_is_used_and_no_more(
            counts in prop::collection::vec(prop_oneof![0..4u32, 0..5000u32], 1..400),
            bins in 2..=256usize,
        ) {
            prop_assert_eq!(bin_starts(&counts, bins).len() + 1, bins.min(counts.len()));
        }

        #[test]
        fn a_midpoint_separates(a in prop::num::f64::ANY, b in prop::num::f64::ANY) {
            for (low, high) in [(a, b), (a, a.next_up())].into_iter().filter(|(a, b)| a < b) {
                prop_assert!(low < midpoint(low, high) && midpoint(low, high) <= high);
            }
        }
    }

    #[test]
    fn a_common_value_leaves_the_other_bins_equal() {
        let mut counts = vec![1; 901];
        counts[300] = 1_000_000;
        assert_eq!(bin_starts(&counts, 10), [100, 200, 300, 301, 401, 501, 601, 701, 801]);
    }
}
