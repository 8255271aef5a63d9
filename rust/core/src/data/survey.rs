//! What values a feature takes: the summary that its cuts are drawn from.

use super::Matrix;
use super::table::BLOCK_ROWS;
use crate::kernels::search::SearchTree;
use crate::{Result, Threads};

/// The values of one feature.
pub struct Survey {
    pub feature: usize,
    /// Distinct values, ascending, each with its count. If the feature has no more than `max_bin`
    /// of them, all are here.
    pub counts: Vec<(f64, u32)>,
    /// The number of rows that were counted, missing ones included.
    pub rows: usize,
    pub has_missing: bool,
    /// What a sparse table's blanks mean.
    pub blank: Option<f64>,
    /// The number of a category's levels.
    pub levels: Option<usize>,
    /// If rows have weights, each value's total.
    pub masses: Option<Vec<u32>>,
}

impl Survey {
    /// The commonest value, which may be NaN.
    pub fn commonest(&self) -> f64 {
        let commonest = self.counts.iter().max_by_key(|&&(_, count)| count);
        commonest.filter(|&&(_, count)| count as usize > self.missing()).map_or(f64::NAN, |c| c.0)
    }

    /// The share of rows whose value is not the given one.
    pub fn share_other_than(&self, value: f64) -> f64 {
        let count = self.position(value).map_or(0, |position| self.counts[position].1 as usize);
        1.0 - (if value.is_nan() { self.missing() } else { count }) as f64 / self.rows as f64
    }

    fn missing(&self) -> usize {
        self.rows - self.counts.iter().map(|&(_, count)| count as usize).sum::<usize>()
    }

    fn position(&self, value: f64) -> Result<usize, usize> {
        let place = self.counts.partition_point(|&(known, _)| known < value);
        if self.counts.get(place).is_some_and(|c| c.0 == value) { Ok(place) } else { Err(place) }
    }

    /// Adds a value, unless it is there.
    pub(super) fn insert(&mut self, value: f64, count: u32) {
        if let Err(place) = self.position(value) {
            self.counts.insert(place, (value, count));
        }
    }

    /// Adds the values that the sample has missed, if all then have room for a bin.
    pub(super) fn add_unsampled(&mut self, distinct: &[f64], max_bin: usize) {
        if self.counts.len() <= max_bin {
            distinct.iter().for_each(|&value| self.insert(value, 0));
            if self.counts.len() > max_bin {
                // Which values were found first depends on the container, so none of them is kept.
                self.counts.retain(|&(_, count)| count > 0);
            }
        }
    }
}

/// Gives every row's weight to the greatest surveyed value that is not above its own.
pub fn weigh(
    surveys: &mut [Survey],
    matrix: &Matrix,
    weights: &[u32],
    max_bin: usize,
    threads: &Threads,
) -> Result<()> {
    let total: u32 = weights.iter().sum();
    let surveys = surveys.iter_mut().filter(|survey| survey.counts.len() > max_bin);
    let (mut surveys, zeros): (Vec<_>, Vec<_>) = surveys
        .map(|survey| {
            let feature = survey.feature;
            (survey, (feature, matrix.zero(feature)))
        })
        .unzip();
    let start = |survey: &&mut Survey| {
        let edges: Vec<_> = survey.counts[1..].iter().map(|count| count.0).collect();
        (SearchTree::new(&edges), vec![0; survey.counts.len()], total)
    };
    let (mut tallies, mut ranks): (Vec<_>, _) =
        (surveys.iter().map(start).collect(), [0; BLOCK_ROWS]);
    matrix.scan(&zeros, threads, |i, rows, values| {
        let (edges, masses, of_zeros) = &mut tallies[i];
        edges.ranks(values, &mut ranks[..values.len()]);
        for ((&row, value), &rank) in rows.iter().zip(values).zip(&ranks) {
            masses[rank as usize] += if value.is_nan() { 0 } else { weights[row as usize] };
            *of_zeros -= weights[row as usize];
        }
        Ok(())
    })?;
    for ((survey, (_, mut masses, of_zeros)), (_, zero)) in
        surveys.iter_mut().zip(tallies).zip(zeros)
    {
        if let Ok(position) = survey.position(zero) {
            masses[position] += of_zeros;
        }
        survey.masses = Some(masses).filter(|masses| masses.iter().any(|&mass| mass > 0));
    }
    Ok(())
}
