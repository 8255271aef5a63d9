//! What values a feature takes: the summary that its cuts are drawn from.
//!
//! A feature with few values other than zero is counted whole. Otherwise frequencies come from a
//! sample of rows. A sample can miss a rare flag, so the other rows are searched for those too.

use super::Matrix;
use super::cuts::{from_order_key, order_key};
use super::table::BLOCK_ROWS;
use crate::kernels::memory::{collect, extend, zeroed};
use crate::kernels::search::SearchTree;
use crate::random::spread_sample;
use crate::{Result, Threads};

const SAMPLE_ROWS_PER_BIN: usize = 128;
const LEAST_SAMPLE_ROWS: usize = 1 << 15;

/// The values of one feature.
pub struct Survey {
    /// Distinct values, ascending, each with its count. If the feature has no more than `max_bin`
    /// of them, all are here.
    pub counts: Vec<(f64, u32)>,
    /// The number of rows that were counted, missing ones included.
    pub rows: usize,
    pub has_missing: bool,
    /// If rows have weights, each value's total.
    pub masses: Option<Vec<u32>>,
}

/// Surveys the features of one table.
pub struct Surveyor<'a> {
    matrix: &'a Matrix<'a>,
    max_bin: usize,
    sample_rows: usize,
    is_sampled: Vec<bool>,
    weights: Option<&'a [u32]>,
}

/// What a scan has found of one feature's values other than zero.
#[derive(Default)]
struct Finds {
    count: usize,
    has_missing: bool,
    /// All of them, until there are more than a sample holds.
    all: Vec<f64>,
    sampled: Vec<f64>,
}

impl<'a> Surveyor<'a> {
    pub fn new(matrix: &'a Matrix<'a>, max_bin: usize, weights: Option<&'a [u32]>) -> Result<Self> {
        let wanted = max_bin.saturating_mul(SAMPLE_ROWS_PER_BIN).max(LEAST_SAMPLE_ROWS);
        Self::sampling(matrix, wanted, max_bin, weights)
    }

    /// Good only for whether values are missing, and for how to store them.
    pub fn glance(matrix: &'a Matrix<'a>) -> Result<Self> {
        Self::sampling(matrix, 256, 0, None)
    }

    fn sampling(
        matrix: &'a Matrix<'a>,
        wanted: usize,
        max_bin: usize,
        weights: Option<&'a [u32]>,
    ) -> Result<Self> {
        let sample_rows = wanted.min(matrix.rows());
        let mut is_sampled = zeroed(matrix.rows())?;
        spread_sample(matrix.rows(), sample_rows).for_each(|row| is_sampled[row] = true);
        Ok(Self { matrix, max_bin, sample_rows, is_sampled, weights })
    }

    pub fn survey(&self, features: &[usize], threads: &Threads) -> Result<Vec<Survey>> {
        let zeros: Vec<_> = features.iter().map(|&f| (f, self.matrix.zero(f))).collect();
        let mut finds: Vec<Finds> = features.iter().map(|_| Finds::default()).collect();
        self.matrix
            .scan(&zeros, threads, |i, rows, values| self.note(&mut finds[i], rows, values))?;
        let surveys = finds.into_iter().zip(&zeros).map(|(finds, &(_, zero))| {
            threads.check()?;
            self.count(finds, zero)
        });
        let mut surveys = surveys.collect::<Result<Vec<_>>>()?;

        let may_lack_values = |&(survey, &(feature, _)): &(&&mut Survey, &(usize, f64))| {
            survey.rows < self.matrix.rows()
                && survey.counts.len() <= self.max_bin
                && self.matrix.schema.levels(feature).is_none()
        };
        let pairs = surveys.iter_mut().zip(&zeros).filter(|(s, z)| may_lack_values(&(s, z)));
        let (mut unsure, zeros): (Vec<_>, Vec<(usize, f64)>) = pairs.unzip();
        self.matrix.scan(&zeros, threads, |i, _, values| {
            unsure[i].add_unsampled(values, self.max_bin);
            Ok(())
        })?;
        for survey in unsure.into_iter().filter(|survey| survey.counts.len() > self.max_bin) {
            // Which values were found first depends on the container, so none of them is kept.
            survey.counts.retain(|&(_, count)| count > 0);
        }
        self.weigh(&mut surveys, features, threads)?;
        Ok(surveys)
    }

    /// Gives every row's weight to the greatest surveyed value that is not above its own.
    fn weigh(&self, surveys: &mut [Survey], features: &[usize], threads: &Threads) -> Result<()> {
        let Some(weights) = self.weights else { return Ok(()) };
        let total: u32 = weights.iter().sum();
        let surveys = surveys
            .iter_mut()
            .zip(features)
            .filter(|(survey, _)| survey.counts.len() > self.max_bin);
        let (mut surveys, zeros): (Vec<_>, Vec<_>) =
            surveys.map(|(s, &f)| (s, (f, self.matrix.zero(f)))).unzip();
        let start = |survey: &&mut Survey| {
            let edges: Vec<_> = survey.counts[1..].iter().map(|count| count.0).collect();
            (SearchTree::new(&edges), vec![0; survey.counts.len()], total)
        };
        let (mut tallies, mut ranks): (Vec<_>, _) =
            (surveys.iter().map(start).collect(), [0; BLOCK_ROWS]);
        self.matrix.scan(&zeros, threads, |i, rows, values| {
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

    fn note(&self, finds: &mut Finds, rows: &[u32], values: &[f64]) -> Result<()> {
        finds.count += values.len();
        finds.has_missing |= values.iter().fold(false, |any, value| any | value.is_nan());
        if finds.count <= self.sample_rows {
            extend(&mut finds.all, values)?;
        }
        if self.sample_rows < self.matrix.rows() {
            let mut len = finds.sampled.len();
            extend(&mut finds.sampled, values)?;
            for (&row, &value) in rows.iter().zip(values) {
                finds.sampled[len] = value;
                len += usize::from(self.is_sampled[row as usize]);
            }
            finds.sampled.truncate(len);
        }
        Ok(())
    }

    fn count(&self, finds: Finds, zero: f64) -> Result<Survey> {
        let (values, rows) = if finds.count <= self.sample_rows {
            (finds.all, self.matrix.rows())
        } else {
            (finds.sampled, self.sample_rows)
        };
        let present = values.iter().filter(|value| !value.is_nan());
        let mut keys = collect(values.len(), present.map(|&value| order_key(value)))?;
        keys.sort_unstable();
        let runs = keys.chunk_by(i64::eq).map(|run| (from_order_key(run[0]), run.len() as u32));
        let mut counts = collect(keys.len() + 1, runs)?;

        let has_zero = finds.count < self.matrix.rows();
        if has_zero && !zero.is_nan() {
            let place = counts.partition_point(|&(value, _)| value < zero);
            counts.insert(place, (zero, (rows - values.len()) as u32));
        }
        Ok(Survey {
            counts,
            rows,
            has_missing: finds.has_missing || (has_zero && zero.is_nan()),
            masses: None,
        })
    }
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

    fn add_unsampled(&mut self, values: &[f64], max_bin: usize) {
        for &value in values.iter().filter(|value| !value.is_nan()) {
            if self.counts.len() > max_bin {
                break;
            }
            if let Err(place) = self.position(value) {
                self.counts.insert(place, (value, 0));
            }
        }
    }
}
