//! Bins and targets.

use std::sync::Arc;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::call::{Jobs, OrRaise, parse, run};
use crate::model::Program;
use crate::table::{Matrix, aligned};

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Bins(pub Arc<hedgerow::Bins>);

#[pymethods]
impl Bins {
    #[new]
    fn new(py: Python, matrix: &Matrix, max_bin: Option<usize>, deep: bool, n_jobs: Jobs) -> PyResult<Self> {
        let borrowed = matrix.borrow(py)?;
        let matrix = borrowed.view()?;
        let work = 20 * (matrix.rows() + matrix.size());
        let bins = run(py, n_jobs, work, |threads| match max_bin {
            Some(max_bin) => hedgerow::Bins::quantiles(&matrix, max_bin, None, threads),
            None => hedgerow::Bins::exact(&matrix, deep, threads),
        })?;
        Ok(Self(Arc::new(bins)))
    }
}

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Targets(pub Arc<hedgerow::Targets>);

#[pymethods]
impl Targets {
    #[new]
    fn new(
        labels: PyReadonlyArray2<f64>,
        meaning: &str,
        weights: Option<PyReadonlyArray1<f64>>,
        offsets: Option<PyReadonlyArray2<f64>>,
        outputs: usize,
    ) -> PyResult<Self> {
        let labels = aligned(labels)?;
        let (weights, offsets) =
            (weights.map(aligned).transpose()?, offsets.map(aligned).transpose()?);
        let weights = weights.as_ref().map(PyReadonlyArray1::as_array);
        let offsets = offsets.as_ref().map(PyReadonlyArray2::as_array);
        let targets = hedgerow::Targets::new((labels.as_array(), parse(meaning)?), weights, offsets, outputs);
        targets.map(Arc::new).map(Self).or_raise()
    }

    fn mean_results(
        &self,
        py: Python,
        program: &Program,
        intercepts: Vec<f64>,
        n_jobs: Jobs,
    ) -> PyResult<Vec<f64>> {
        let targets = &*self.0;
        run(py, n_jobs, 20 * targets.rows() * targets.outputs(), |threads| {
            let margins = targets.initial_margins(&intercepts)?;
            program.0.means(&margins, targets, targets.outputs(), threads)
        })
    }

    fn means(&self, py: Python) -> Vec<f64> {
        py.detach(|| self.0.means())
    }

    fn mean_weight(&self) -> f64 {
        self.0.total_weight() / self.0.rows() as f64
    }
}
