//! How each feature is cut, and how it is stored.
//!
//! Storage decides how fast trees grow, never which trees grow.

use super::cuts::BYTE_BINS;
use super::finds::Sampling;
use super::survey::Survey;
use super::{Bins, Cuts};
use crate::error::ensure;
use crate::{Result, Share};

const MOST_BINS: usize = 65_535;
/// Listing one value costs about as much as this many byte columns do for each row…
const COLUMNS_PER_LISTED_VALUE: f64 = 2.0;
/// …and having a list at all, as much as this many.
const COLUMNS_PER_LIST: f64 = 16.0;

pub struct Plan {
    pub feature: usize,
    /// The value that most rows have, or that a sparse table leaves out.
    pub usual: f64,
    /// The share of rows that have another value.
    pub density: f64,
    /// Whether only the rows outside the usual value's bin are stored.
    pub is_listed: bool,
}

/// What a table's cuts are to be.
#[derive(Clone, Copy)]
pub enum Cutting<'a> {
    /// At most so many quantile bins, of the rows of all processes.
    Quantiles(usize, &'a Share),
    /// Those of other quantile bins, so that their trees can route these rows, which are so many.
    Like(&'a Bins, usize),
    /// A bin for each value, in so many rows.
    Exact(usize),
}

impl Cutting<'_> {
    pub(super) fn rows(self) -> usize {
        match self {
            Self::Quantiles(_, share) => share.rows(),
            Self::Like(_, rows) | Self::Exact(rows) => rows,
        }
    }

    pub(super) fn sampling(self) -> Result<Sampling> {
        match self {
            Self::Quantiles(max_bin, share) => {
                ensure!(
                    (2..=MOST_BINS).contains(&max_bin),
                    "max_bin must be 2 to {MOST_BINS}, got {max_bin}"
                );
                Sampling::new(share, max_bin)
            }
            Self::Like(_, rows) => Sampling::glance(rows),
            Self::Exact(rows) => Sampling::new(&Share::whole(rows), usize::MAX),
        }
    }

    pub(super) fn no_bins(self, features: usize) -> Result<Bins> {
        if let Self::Like(other, _) = self {
            ensure!(other.cuts.len() == features, "the tables have different features");
        }
        Bins::empty(self.rows(), features)
    }

    pub(super) fn plan(self, survey: &Survey) -> (Plan, Cuts) {
        let cuts = match (self, survey.levels) {
            // Codes are not listed in a schema, so these rows may have more.
            (Self::Like(other, _), Some(levels)) => {
                Cuts::levels(levels.max(other.cuts[survey.feature].edges.len()))
            }
            (Self::Like(other, _), _) => {
                other.cuts[survey.feature].clone().with_missing(survey.has_missing)
            }
            (_, Some(levels)) => Cuts::levels(levels),
            (Self::Quantiles(max_bin, _), _) => Cuts::quantiles(survey, max_bin),
            (Self::Exact(_), _) => Cuts::exact(survey.counts.iter().map(|count| count.0).collect()),
        };
        let usual = survey.blank.unwrap_or_else(|| survey.commonest());
        let (density, is_listed) = (survey.share_other_than(usual), cuts.bins() > BYTE_BINS);
        (Plan { feature: survey.feature, usual, density, is_listed }, cuts)
    }
}

impl Plan {
    /// How many byte columns' worth of work listing this feature would save.
    fn saving(&self, cuts: &[Cuts]) -> f64 {
        // Features with few bins share a byte.
        let bins = cuts[self.feature].bins();
        let columns = if bins <= 16 { f64::from(bins.ilog2()) / 8.0 } else { 1.0 };
        columns - COLUMNS_PER_LISTED_VALUE * self.density
    }
}

/// Lists the features that are cheaper so, if together they pay for having a list.
pub fn choose_lists(plans: &mut [Plan], cuts: &[Cuts]) {
    let savings =
        plans.iter().filter(|plan| !plan.is_listed).map(|plan| plan.saving(cuts).max(0.0));
    if savings.sum::<f64>() > COLUMNS_PER_LIST {
        plans.iter_mut().for_each(|plan| plan.is_listed |= plan.saving(cuts) > 0.0);
    }
}
