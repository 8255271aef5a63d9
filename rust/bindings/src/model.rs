//! Formulas and trained models.

use std::sync::Arc;

use hedgerow::Scale;
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::call::{Jobs, OrRaise, parse, run};
use crate::table::{Matrix, Schema, aligned};

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Program(pub hedgerow::Program);

#[pymethods]
impl Program {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        parse(json).map(Self)
    }

    fn apply(&self, margins: Vec<f64>) -> PyResult<Vec<f64>> {
        self.0.apply(&margins).or_raise()
    }
}

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Model(pub hedgerow::Model);

#[pymethods]
impl Model {
    #[staticmethod]
    fn from_json(py: Python, json: &[u8]) -> PyResult<(Self, String)> {
        let (model, metadata) = py.detach(|| hedgerow::Model::from_json(json)).or_raise()?;
        Ok((Self(model), metadata.to_string()))
    }

    fn to_json(&self, py: Python, metadata: &str) -> PyResult<Vec<u8>> {
        let metadata = parse(metadata)?;
        Ok(py.detach(|| self.0.to_json(metadata)))
    }

    fn schema(&self) -> Schema {
        Schema(Arc::clone(self.0.schema()))
    }

    fn rounds(&self) -> usize {
        self.0.rounds()
    }

    fn outputs(&self) -> usize {
        self.0.outputs()
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        matrix: &Matrix,
        offsets: Option<PyReadonlyArray2<f64>>,
        linked: bool,
        n_jobs: Jobs,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let borrowed = matrix.borrow(py)?;
        let (model, matrix) = (&self.0, borrowed.view()?);
        let offsets = offsets.map(aligned).transpose()?;
        let offsets = offsets.as_ref().map(PyReadonlyArray2::as_array);
        let scale = if linked { Scale::Response } else { Scale::Margin };
        let work = model.work(matrix.rows());
        let scores =
            run(py, n_jobs, work, |threads| model.predict(&matrix, offsets, scale, threads))?;
        PyArray1::from_vec(py, scores).reshape([matrix.rows(), model.outputs()])
    }

    fn leaves<'py>(
        &self,
        py: Python<'py>,
        matrix: &Matrix,
        n_jobs: Jobs,
    ) -> PyResult<Bound<'py, PyArray2<i32>>> {
        let borrowed = matrix.borrow(py)?;
        let (model, matrix) = (&self.0, borrowed.view()?);
        let work = model.work(matrix.rows());
        let leaves = run(py, n_jobs, work, |threads| model.leaves(&matrix, threads))?;
        PyArray1::from_vec(py, leaves).reshape([matrix.rows(), model.rounds() * model.outputs()])
    }
}
