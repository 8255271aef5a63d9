//! Bins, targets, and the losses and metrics that are made for them.

use std::sync::Arc;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::{Jobs, OrRaise, parse, run};
use crate::model::Program;
use crate::table::{Matrix, aligned};

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Bins(pub Arc<hedgerow::Bins>);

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
        let borrowed = matrix.borrow(py)?;
        let matrix = borrowed.view()?;
        let work = 20 * (matrix.rows() + matrix.size());
        let bins = run(py, n_jobs, work, |threads| match max_bin {
            Some(max_bin) => hedgerow::Bins::quantiles(&matrix, max_bin, None, threads),
            None => hedgerow::Bins::exact(&matrix, deep, threads),
        })?;
        Ok(Self(Arc::new(bins)))
    }

    #[staticmethod]
    fn empty(py: Python, matrix: &Matrix) -> PyResult<Self> {
        hedgerow::Bins::empty(&matrix.borrow(py)?.view()?).map(Arc::new).map(Self).or_raise()
    }

    fn alike(&self, py: Python, matrix: &Matrix, n_jobs: Jobs) -> PyResult<Self> {
        let borrowed = matrix.borrow(py)?;
        let matrix = borrowed.view()?;
        let work = 10 * (matrix.rows() + matrix.size());
        run(py, n_jobs, work, |threads| self.0.alike(&matrix, threads)).map(Arc::new).map(Self)
    }

    fn edges(&self) -> Vec<&[f64]> {
        self.0.edges().collect()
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
        queries: Option<PyReadonlyArray1<u32>>,
    ) -> PyResult<Self> {
        let labels = aligned(labels)?;
        let (weights, offsets) =
            (weights.map(aligned).transpose()?, offsets.map(aligned).transpose()?);
        let weights = weights.as_ref().map(PyReadonlyArray1::as_array);
        let offsets = offsets.as_ref().map(PyReadonlyArray2::as_array);
        let targets =
            hedgerow::Targets::new((labels.as_array(), parse(meaning)?), weights, offsets, outputs);
        let targets = match queries {
            Some(queries) => targets.or_raise()?.with_queries(queries.as_slice()?),
            None => targets,
        };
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
}

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Listwise(pub hedgerow::Listwise);

#[pymethods]
impl Listwise {
    #[new]
    fn new(py: Python, loss: &str, targets: &Targets, bias: &str, n_jobs: Jobs) -> PyResult<Self> {
        let (bias, targets) = (parse(bias)?, &*targets.0);
        run(py, n_jobs, 20 * targets.rows(), |threads| {
            hedgerow::Listwise::new(loss, targets, bias, threads)
        })
        .map(Self)
    }

    fn bias(&self) -> String {
        serde_json::to_string(&self.0.bias()).expect("it holds only numbers")
    }
}

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Metrics(pub hedgerow::Metrics);

#[pymethods]
impl Metrics {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        parse(json).map(Self)
    }

    fn of(
        &self,
        py: Python,
        margins: PyReadonlyArray1<f64>,
        targets: &Targets,
    ) -> PyResult<Vec<f64>> {
        let (margins, targets) = (margins.as_slice()?, &*targets.0);
        if margins.len() != targets.rows() * targets.outputs() {
            return Err(PyValueError::new_err("there must be a score for each row and output"));
        }
        run(py, None, 20 * margins.len(), |threads| self.0.of(margins, targets, threads))
    }
}
