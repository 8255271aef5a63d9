//! Binning a table, whole or in batches.

use std::path::PathBuf;
use std::sync::Arc;

use hedgerow::{Census, Cutting, Store, Threads};
use pyo3::prelude::*;

use crate::call::{Jobs, OrRaise, run};
use crate::share::{Share, run_shared};
use crate::table::{Matrix, for_each_batch};

/// The nanoseconds that binning takes for each value.
const WORK: usize = 20;

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Bins(pub Arc<hedgerow::Bins>);

/// The most bins of a feature, or the bins whose cuts to use.
#[derive(FromPyObject)]
enum Cuts<'py> {
    Quantiles(usize),
    Like(Bound<'py, Bins>),
}

#[pymethods]
impl Bins {
    #[new]
    fn new(
        py: Python,
        matrix: &Matrix,
        max_bin: Option<usize>,
        deep: bool,
        n_jobs: Jobs,
    ) -> PyResult<Self> {
        Self::of_table(py, matrix, n_jobs, |matrix, threads| match max_bin {
            Some(max_bin) => hedgerow::Bins::quantiles(matrix, max_bin, None, threads),
            None => hedgerow::Bins::exact(matrix, deep, threads),
        })
    }

    #[staticmethod]
    fn empty(rows: usize, features: usize) -> PyResult<Self> {
        hedgerow::Bins::empty(rows, features).map(Arc::new).map(Self).or_raise()
    }

    fn alike(&self, py: Python, matrix: &Matrix, n_jobs: Jobs) -> PyResult<Self> {
        Self::of_table(py, matrix, n_jobs, |matrix, threads| self.0.alike(matrix, threads))
    }

    fn edges(&self) -> Vec<&[f64]> {
        self.0.edges().collect()
    }

    #[staticmethod]
    fn of_batches(
        read: &Bound<PyAny>,
        cuts: Cuts,
        share: &Share,
        folder: Option<PathBuf>,
        n_jobs: Jobs,
    ) -> PyResult<Self> {
        let (py, share) = (read.py(), &*share.0);
        let cutting = match &cuts {
            &Cuts::Quantiles(max_bin) => Cutting::Quantiles(max_bin, share),
            Cuts::Like(bins) => Cutting::Like(&bins.get().0, share.rows()),
        };
        // A cluster can add memory, so there speed comes first.
        let store = folder.map_or(
            if share.has_peers() { Store::Memory } else { Store::LeanMemory },
            Store::Files,
        );
        let mut census = Census::new(cutting).or_raise()?;
        for_each_batch(&read.call0()?, n_jobs, WORK, |matrix, _, threads| {
            census.add(matrix, threads)
        })?;
        let mut binner =
            run_shared(py, share, n_jobs, usize::MAX, |threads| census.finish(store, threads))?;
        for_each_batch(&read.call0()?, n_jobs, WORK, |matrix, _, threads| {
            binner.add(matrix, threads)
        })?;
        run(py, n_jobs, WORK * share.rows(), |threads| binner.finish(threads))
            .map(Arc::new)
            .map(Self)
    }
}

impl Bins {
    fn of_table(
        py: Python,
        matrix: &Matrix,
        n_jobs: Jobs,
        bin: impl FnOnce(&hedgerow::Matrix, &Threads) -> hedgerow::Result<hedgerow::Bins> + Send,
    ) -> PyResult<Self> {
        let borrowed = matrix.borrow(py)?;
        let matrix = borrowed.view()?;
        let work = WORK * (matrix.rows() + matrix.size());
        run(py, n_jobs, work, |threads| bin(&matrix, threads)).map(Arc::new).map(Self)
    }
}
