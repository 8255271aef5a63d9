//! What values each feature takes: the summary that its cuts are drawn from.
//!
//! Frequencies come from a sample of rows. But a sample can miss a rare flag or a rare gap, so the
//! other rows are searched for those too.

use std::ops::Range;

use super::matrix::{Matrix, from_order_key, order_key};
use crate::kernels::memory::{collect, zeroed_matrix};
use crate::kernels::search::SearchTable;
use crate::random::spread_sample;
use crate::{Result, Threads};

const SAMPLE_ROWS: usize = 1 << 15;
/// Features that are read together, since in a row-major table they share cache lines.
const NEIGHBOURS: usize = 8;
const BLOCK_ROWS: usize = 256;

/// The values of one feature.
pub struct Survey {
    /// Distinct values, ascending, each with its count in the sample. If the feature has no more
    /// than `max_bin` of them, all are here.
    pub counts: Vec<(f64, u32)>,
    pub has_missing: bool,
}

/// Surveys every feature, and returns what `conclude` makes of each.
pub fn survey<T: Send>(
    matrix: &Matrix,
    max_bin: usize,
    threads: &Threads,
    conclude: impl Fn(&Survey) -> T + Sync,
) -> Result<Vec<T>> {
    let sample: Vec<usize> = spread_sample(matrix.rows(), SAMPLE_ROWS).collect();
    let features = matrix.features();
    let width = NEIGHBOURS.min(features.div_ceil(threads.limit())).max(1);
    let groups = (0..features).step_by(width).map(|first| first..features.min(first + width));
    let conclusions = threads.map(20 * sample.len() * features, groups, |group| {
        let mut surveys = survey_sample(matrix, group.clone(), &sample)?;
        if sample.len() < matrix.rows() {
            add_rarities(&mut surveys, matrix, group, max_bin, threads)?;
        }
        Ok(surveys.iter().map(&conclude).collect::<Vec<_>>())
    })?;
    Ok(conclusions.into_iter().flatten().collect())
}

fn survey_sample(matrix: &Matrix, features: Range<usize>, sample: &[usize]) -> Result<Vec<Survey>> {
    let mut values = zeroed_matrix(sample.len(), features.len())?;
    for (start, columns) in super::row_blocks(&mut values, sample.len(), BLOCK_ROWS) {
        for (feature, column) in features.clone().zip(columns) {
            matrix.gather(feature, sample[start..].iter().copied(), column);
        }
    }
    values.chunks(sample.len()).map(count_values).collect()
}

fn count_values(values: &[f64]) -> Result<Survey> {
    let present = values.iter().filter(|value| !value.is_nan());
    let mut keys = collect(values.len(), present.map(|&value| order_key(value)))?;
    keys.sort_unstable();
    let runs = keys.chunk_by(i64::eq).map(|run| (from_order_key(run[0]), run.len() as u32));
    Ok(Survey { counts: collect(keys.len(), runs)?, has_missing: keys.len() < values.len() })
}

fn add_rarities(
    surveys: &mut [Survey],
    matrix: &Matrix,
    features: Range<usize>,
    max_bin: usize,
    threads: &Threads,
) -> Result<()> {
    let mut tables: Vec<_> = surveys.iter().map(|survey| survey.table(max_bin)).collect();
    let mut values = [0.0; BLOCK_ROWS];
    for start in (0..matrix.rows()).step_by(BLOCK_ROWS) {
        threads.check()?;
        let values = &mut values[..BLOCK_ROWS.min(matrix.rows() - start)];
        for ((feature, survey), table) in features.clone().zip(&mut *surveys).zip(&mut tables) {
            matrix.read(feature, start, values);
            survey.has_missing |= values.iter().fold(false, |any, value| any | value.is_nan());
            if table.as_ref().is_some_and(|table| !survey.knows_all(table, values)) {
                survey.add_unsampled(values);
                *table = survey.table(max_bin);
            }
        }
    }
    Ok(())
}

impl Survey {
    /// Finds a value's position in `counts`; `None` if there are too many for one bin each.
    fn table(&self, max_bin: usize) -> Option<SearchTable> {
        let after_first =
            || self.counts.iter().skip(1).map(|&(value, _)| value).collect::<Vec<_>>();
        (self.counts.len() <= max_bin).then(|| SearchTable::new(&after_first()))
    }

    fn knows_all(&self, table: &SearchTable, values: &[f64]) -> bool {
        let positions = &mut [0; BLOCK_ROWS][..values.len()];
        table.count_at_most(values, positions);
        values.iter().zip(positions).all(|(&value, &mut position)| {
            let nearest = self.counts.get(usize::from(position));
            nearest.is_some_and(|&(known, _)| known == value) || value.is_nan()
        })
    }

    fn add_unsampled(&mut self, values: &[f64]) {
        let present = values.iter().filter(|value| !value.is_nan());
        self.counts.extend(present.map(|&value| (value + 0.0, 0)));
        // The sort is stable, so the entry that is kept is the one with the sample's count.
        self.counts.sort_by_key(|&(value, _)| order_key(value));
        self.counts.dedup_by_key(|&mut (value, _)| value);
    }
}
