//! Targets, and the losses and metrics that are made for them.

use std::num::NonZero;
use std::sync::Arc;

use hedgerow::Threads;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::{Jobs, OrRaise, parse, run};
use crate::model::Program;
use crate::share::{Share, run_shared};
use crate::table::aligned;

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
        share: &Share,
    ) -> PyResult<Self> {
        let labels = aligned(labels)?;
        let (weights, offsets) =
            (weights.map(aligned).transpose()?, offsets.map(aligned).transpose()?);
        let weights = weights.as_ref().map(PyReadonlyArray1::as_array);
        let offsets = offsets.as_ref().map(PyReadonlyArray2::as_array);
        let targets = hedgerow::Targets::new(
            (labels.as_array(), parse(meaning)?),
            weights,
            offsets,
            outputs,
            Arc::clone(&share.0),
        );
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
        run_shared(
            py,
            targets.share(),
            n_jobs,
            20 * targets.rows() * targets.outputs(),
            |threads| {
                let margins = targets.initial_margins(&intercepts)?;
                program.0.means(&margins, targets, targets.outputs(), threads)
            },
        )
    }

    fn means(&self, py: Python) -> PyResult<Vec<f64>> {
        py.detach(|| self.0.means()).or_raise()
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

    fn scores<'py>(
        &self,
        py: Python<'py>,
        margins: PyReadonlyArray1<f64>,
        outputs: NonZero<usize>,
        n_jobs: Jobs,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let margins = margins.as_slice()?;
        let scores = |threads: &Threads| self.0.scores(margins, outputs.get(), threads);
        Ok(PyArray1::from_vec(py, run(py, n_jobs, 3 * margins.len(), scores)?))
    }

    #[pyo3(signature = (margins, targets, n_jobs=None))]
    fn of(
        &self,
        py: Python,
        margins: PyReadonlyArray1<f64>,
        targets: &Targets,
        n_jobs: Jobs,
    ) -> PyResult<Vec<f64>> {
        let (margins, targets) = (margins.as_slice()?, &*targets.0);
        if margins.len() != targets.rows() * targets.outputs() {
            return Err(PyValueError::new_err("there must be a score for each row and output"));
        }
        run(py, n_jobs, 20 * margins.len(), |threads| self.0.of(margins, targets, threads))
    }
}
