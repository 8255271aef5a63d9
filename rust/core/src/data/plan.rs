//! How each feature is stored, and binning it into that form.
//!
//! Storage decides how fast trees grow, never which trees grow.

use super::cuts::BYTE_BINS;
use super::survey::Survey;
use super::table::BLOCK_ROWS;
use super::{Binning, Cuts, Entry, Matrix};
use crate::kernels::memory::{extend, zeroed};
use crate::kernels::search::SearchTree;
use crate::{Result, Threads};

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

/// One feature's bins.
pub enum Binned {
    /// Every row's.
    Bytes(Vec<u8>),
    /// By ascending row, those that are not the usual value's.
    Listed(Vec<Entry>),
}

impl Plan {
    pub fn new(matrix: &Matrix, feature: usize, survey: &Survey, cuts: &Cuts) -> Self {
        let usual = matrix.blank(feature).unwrap_or_else(|| survey.commonest());
        let density = survey.share_other_than(usual);
        Self { feature, usual, density, is_listed: cuts.bins() > BYTE_BINS }
    }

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

/// Bins a few features.
pub fn bin(
    matrix: &Matrix,
    plans: &[Plan],
    cuts: &[Cuts],
    threads: &Threads,
) -> Result<Vec<Binned>> {
    let start = |plan: &Plan| {
        let cuts = &cuts[plan.feature];
        let table = (cuts.binning != Binning::Levels).then(|| SearchTree::new(&cuts.edges));
        if plan.is_listed {
            return Ok((Binned::Listed(Vec::new()), table));
        }
        let mut bins = zeroed(matrix.rows())?;
        bins.fill(cuts.bin(plan.usual) as u8);
        Ok((Binned::Bytes(bins), table))
    };
    let mut features = plans.iter().map(start).collect::<Result<Vec<_>>>()?;
    let usual: Vec<_> = plans.iter().map(|plan| (plan.feature, plan.usual)).collect();
    let (mut found, mut entries) = ([0; BLOCK_ROWS], Vec::with_capacity(BLOCK_ROWS));
    matrix.scan(&usual, threads, |i, rows, values| {
        let ((binned, table), cuts) = (&mut features[i], &cuts[plans[i].feature]);
        match table {
            Some(table) => table.ranks(values, &mut found[..values.len()]),
            None => found.iter_mut().zip(values).for_each(|(bin, &value)| *bin = cuts.bin(value)),
        }
        match binned {
            Binned::Bytes(bins) => {
                rows.iter().zip(&found).for_each(|(&row, &bin)| bins[row as usize] = bin as u8);
                Ok(())
            }
            Binned::Listed(listed) => {
                let usual_bin = cuts.bin(plans[i].usual);
                let all = rows.iter().zip(&found).map(|(&row, &bin)| Entry { row, bin });
                entries.clear();
                entries.extend(all.filter(|entry| entry.bin != usual_bin));
                extend(listed, &entries)
            }
        }
    })?;
    Ok(features.into_iter().map(|(binned, _)| binned).collect())
}
