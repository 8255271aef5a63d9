//! Binning a table that comes in batches: one pass over them to find the cuts, and one to bin.

use super::Matrix;
use super::binner::Binner;
use super::finds::{Finds, Sampling};
use super::plan::Cutting;
use crate::error::ensure;
use crate::kernels::store::Store;
use crate::{Result, Threads};

/// The first pass.
pub struct Census<'a> {
    cutting: Cutting<'a>,
    sampling: Sampling,
    finds: Vec<Finds>,
    rows_done: usize,
}

impl<'a> Census<'a> {
    /// A census of no rows yet.
    pub fn new(cutting: Cutting<'a>) -> Result<Self> {
        Ok(Self { cutting, sampling: cutting.sampling()?, finds: Vec::new(), rows_done: 0 })
    }

    /// Takes the next rows.
    pub fn add(&mut self, matrix: &Matrix, threads: &Threads) -> Result<()> {
        let first_row = matrix.follow(&mut self.rows_done, self.cutting.rows())?;
        if self.finds.is_empty() {
            self.finds = (0..matrix.schema.columns.len()).map(|f| Finds::new(matrix, f)).collect();
        }
        let sampling = &self.sampling;
        matrix.map_groups(&mut self.finds, threads, |finds| {
            sampling.scan(matrix, first_row, finds, threads)
        })?;
        Ok(())
    }

    /// The second pass, which keeps its bins in `store`.
    pub fn finish(mut self, store: Store, threads: &Threads) -> Result<Binner> {
        let (cutting, rows) = (self.cutting, self.rows_done);
        ensure!(rows == cutting.rows(), "the batches have {rows} rows, not {}", cutting.rows());
        if let Cutting::Quantiles(_, share) = cutting {
            Finds::pool(&mut self.finds, &self.sampling, share)?;
        }
        let bins = cutting.no_bins(self.finds.len())?;
        let plans = threads.map(self.finds.len() * 100_000, self.finds.into_iter(), |finds| {
            Ok(cutting.plan(&finds.into_survey(&self.sampling)?))
        })?;
        Binner::new(bins, plans, false, store, threads)
    }
}
