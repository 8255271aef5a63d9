//! What scanning some rows has found of one feature. The finds in different rows add up.
//!
//! A feature with few values other than zero is counted whole. Otherwise frequencies come from a
//! sample of rows. A sample can miss a rare flag, so distinct values are noted too, while few.

use super::Matrix;
use super::cuts::{from_order_key, order_key};
use super::survey::Survey;
use crate::error::ensure;
use crate::kernels::memory::{collect, extend, zeroed};
use crate::{Result, Share, Threads};

const SAMPLE_ROWS_PER_BIN: usize = 128;
const LEAST_SAMPLE_ROWS: usize = 1 << 15;
const RECENT_BITS: u32 = 10;

/// Which rows of a data set are looked at closely.
pub struct Sampling {
    all_rows: usize,
    sample_rows: usize,
    pub max_bin: usize,
    /// For each row here.
    is_sampled: Vec<bool>,
}

impl Sampling {
    pub fn new(share: &Share, max_bin: usize) -> Result<Self> {
        Self::of(share, max_bin.saturating_mul(SAMPLE_ROWS_PER_BIN).max(LEAST_SAMPLE_ROWS), max_bin)
    }

    /// Good only for whether values are missing, and for how to store them.
    pub fn glance(rows: usize) -> Result<Self> {
        Self::of(&Share::whole(rows), 256, 0)
    }

    fn of(share: &Share, wanted: usize, max_bin: usize) -> Result<Self> {
        let (all_rows, mut is_sampled) = (share.all_rows(), zeroed(share.rows())?);
        let sample_rows = wanted.min(all_rows);
        share.sampled_rows(sample_rows).flatten().for_each(|row| is_sampled[row] = true);
        Ok(Self { all_rows, sample_rows, max_bin, is_sampled })
    }

    /// Adds a table's rows, which start at `first_row`, to the finds of some features.
    pub fn scan(
        &self,
        matrix: &Matrix,
        first_row: usize,
        finds: &mut [Finds],
        threads: &Threads,
    ) -> Result<()> {
        finds.iter_mut().try_for_each(|finds| finds.meet(matrix, threads))?;
        let zeros: Vec<_> = finds.iter().map(|finds| (finds.feature, finds.zero)).collect();
        let is_sampled = &self.is_sampled[first_row..];
        matrix
            .scan(&zeros, threads, |i, rows, values| finds[i].note(rows, values, is_sampled, self))
    }
}

/// Of the values other than zero.
pub struct Finds {
    pub feature: usize,
    /// What the feature's zeros mean.
    zero: f64,
    is_sparse: bool,
    levels: Option<usize>,
    count: usize,
    has_missing: bool,
    /// All of them, until there are more than a sample holds.
    all: Vec<f64>,
    sampled: Vec<f64>,
    /// From then on the distinct ones, ascending, until there are more than `max_bin`.
    distinct: Vec<f64>,
    /// By their hashes, some that are in `distinct`.
    recent: Vec<f64>,
}

impl Finds {
    /// None yet, in tables like this one.
    pub fn new(matrix: &Matrix, feature: usize) -> Self {
        let (zero, is_sparse) = (matrix.zero(feature), matrix.blank(feature).is_some());
        let [all, sampled, distinct, recent] = Default::default();
        Self {
            feature,
            zero,
            is_sparse,
            levels: None,
            count: 0,
            has_missing: false,
            all,
            sampled,
            distinct,
            recent,
        }
    }

    fn meet(&mut self, matrix: &Matrix, threads: &Threads) -> Result<()> {
        self.require_like(matrix.zero(self.feature), matrix.blank(self.feature).is_some())?;
        self.levels = self.levels.max(matrix.levels(self.feature, threads)?);
        Ok(())
    }

    fn require_like(&self, zero: f64, is_sparse: bool) -> Result<()> {
        let is_like = (zero == self.zero || zero.is_nan() && self.zero.is_nan())
            && is_sparse == self.is_sparse;
        ensure!(
            is_like,
            "the parts of X must be all dense, or all sparse with the same fill values"
        );
        Ok(())
    }

    fn note(
        &mut self,
        rows: &[u32],
        values: &[f64],
        is_sampled: &[bool],
        sampling: &Sampling,
    ) -> Result<()> {
        self.count += values.len();
        self.has_missing |= values.iter().fold(false, |any, value| any | value.is_nan());
        if self.count <= sampling.sample_rows {
            extend(&mut self.all, values)?;
        } else {
            self.give_up_all(sampling);
            self.add_distinct(values, sampling);
        }
        if sampling.sample_rows < sampling.all_rows {
            let mut len = self.sampled.len();
            extend(&mut self.sampled, values)?;
            for (&row, &value) in rows.iter().zip(values) {
                self.sampled[len] = value;
                len += usize::from(is_sampled[row as usize]);
            }
            self.sampled.truncate(len);
        }
        Ok(())
    }

    fn give_up_all(&mut self, sampling: &Sampling) {
        let all = std::mem::take(&mut self.all);
        self.add_distinct(&all, sampling);
    }

    fn add_distinct(&mut self, values: &[f64], sampling: &Sampling) {
        if self.levels.is_some() || self.distinct.len() > sampling.max_bin {
            return;
        }
        self.recent.resize(1 << RECENT_BITS, f64::NAN);
        for &value in values {
            let hash = value.to_bits().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS);
            if std::mem::replace(&mut self.recent[hash as usize], value) == value || value.is_nan()
            {
                continue;
            }
            let place = self.distinct.partition_point(|&known| known < value);
            if self.distinct.get(place) != Some(&value) {
                self.distinct.insert(place, value + 0.0);
                if self.distinct.len() > sampling.max_bin {
                    return;
                }
            }
        }
    }

    /// Gives each feature's finds those of every other process.
    pub fn pool(finds: &mut [Self], sampling: &Sampling, share: &Share) -> Result<()> {
        if !share.has_peers() {
            return Ok(());
        }
        let counts = share.sum(finds.iter().map(|finds| finds.count as f64).collect())?;
        let mut message = Vec::new();
        for (finds, count) in finds.iter_mut().zip(counts) {
            finds.count = count as usize;
            finds.write(sampling, &mut message)?;
        }
        share.pool(&mut message, extend)?;
        let mut rest = &message[..];
        while !rest.is_empty() {
            finds.iter_mut().try_for_each(|finds| finds.read(&mut rest, sampling))?;
        }
        Ok(())
    }

    /// Moves into `message` the values that the survey will need.
    fn write(&mut self, sampling: &Sampling, message: &mut Vec<f64>) -> Result<()> {
        if self.count > sampling.sample_rows {
            self.give_up_all(sampling);
        } else {
            self.sampled.clear();
        }
        let levels = self.levels.unwrap_or(0) as f64;
        extend(message, &[self.zero, self.is_sparse.into(), self.has_missing.into(), levels])?;
        for list in [&mut self.all, &mut self.sampled, &mut self.distinct].map(std::mem::take) {
            extend(message, &[list.len() as f64]).and_then(|()| extend(message, &list))?;
        }
        self.recent.clear();
        Ok(())
    }

    fn read(&mut self, message: &mut &[f64], sampling: &Sampling) -> Result<()> {
        let mut take = |len: usize| message.split_off(..len).expect("peers write whole messages");
        let &[zero, is_sparse, has_missing, levels] = take(4) else { unreachable!() };
        self.require_like(zero, is_sparse == 1.0)?;
        self.has_missing |= has_missing == 1.0;
        self.levels = self.levels.map(|own| own.max(levels as usize));
        let [all, sampled, distinct] = [(); 3].map(|()| {
            let len = take(1)[0] as usize;
            take(len)
        });
        self.add_distinct(distinct, sampling);
        extend(&mut self.all, all).and_then(|()| extend(&mut self.sampled, sampled))
    }

    /// The summary, once all the rows have been scanned.
    pub fn into_survey(self, sampling: &Sampling) -> Result<Survey> {
        let (values, rows) = if self.count <= sampling.sample_rows {
            (self.all, sampling.all_rows)
        } else {
            (self.sampled, sampling.sample_rows)
        };
        let mut keys = collect(
            values.len(),
            values.iter().map(|&value| if value.is_nan() { i64::MAX } else { order_key(value) }),
        )?;
        keys.sort_unstable();
        let runs = keys[..keys.partition_point(|&key| key < i64::MAX)].chunk_by(i64::eq);
        let counts =
            collect(keys.len() + 1, runs.map(|run| (from_order_key(run[0]), run.len() as u32)))?;
        let (zero, has_zero) = (self.zero, self.count < sampling.all_rows);
        let mut survey = Survey {
            feature: self.feature,
            counts,
            rows,
            has_missing: self.has_missing || (has_zero && zero.is_nan()),
            blank: self.is_sparse.then_some(zero),
            levels: self.levels,
            masses: None,
        };
        if has_zero && !zero.is_nan() {
            survey.insert(zero, (rows - values.len()) as u32);
        }
        if self.count > sampling.sample_rows && self.levels.is_none() {
            survey.add_unsampled(&self.distinct, sampling.max_bin);
        }
        Ok(survey)
    }
}
