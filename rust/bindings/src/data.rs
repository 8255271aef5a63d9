//! Tables, bins and targets.

use std::sync::Arc;

use hedgerow::Values;
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::call::{Jobs, OrRaise, run};

#[derive(FromPyObject)]
enum Array {
    F32(Py<PyArray2<f32>>),
    F64(Py<PyArray2<f64>>),
}

/// A NumPy array, kept alive and never copied.
#[pyclass(frozen, module = "hedgerow._core")]
pub struct Matrix {
    array: Array,
    kept: Option<Py<PyArray1<u32>>>,
}

#[pymethods]
impl Matrix {
    #[new]
    #[pyo3(signature = (array, kept=None))]
    fn new(array: Array, kept: Option<Py<PyArray1<u32>>>) -> Self {
        Self { array, kept }
    }
}

impl Matrix {
    pub fn borrow<'py>(&self, py: Python<'py>) -> PyResult<Borrowed<'py>> {
        let array = match &self.array {
            Array::F32(array) => BorrowedArray::F32(array.bind(py).try_readonly()?),
            Array::F64(array) => BorrowedArray::F64(array.bind(py).try_readonly()?),
        };
        let kept = self.kept.as_ref().map(|kept| kept.bind(py).try_readonly()).transpose()?;
        Ok(Borrowed { array, kept })
    }
}

enum BorrowedArray<'py> {
    F32(PyReadonlyArray2<'py, f32>),
    F64(PyReadonlyArray2<'py, f64>),
}

/// A [`Matrix`] for the length of one call.
pub struct Borrowed<'py> {
    array: BorrowedArray<'py>,
    kept: Option<PyReadonlyArray1<'py, u32>>,
}

impl Borrowed<'_> {
    pub fn view(&self) -> PyResult<hedgerow::Matrix<'_>> {
        let values = match &self.array {
            BorrowedArray::F32(array) => Values::F32(array.as_array()),
            BorrowedArray::F64(array) => Values::F64(array.as_array()),
        };
        let kept = self.kept.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        Ok(hedgerow::Matrix::new(values, kept))
    }
}

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Bins(pub Arc<hedgerow::Bins>);

#[pymethods]
impl Bins {
    #[new]
    fn new(py: Python, matrix: &Matrix, max_bin: Option<usize>, n_jobs: Jobs) -> PyResult<Self> {
        let borrowed = matrix.borrow(py)?;
        let matrix = borrowed.view()?;
        let work = 20 * matrix.rows() * matrix.features();
        let bins = run(py, n_jobs, work, |threads| match max_bin {
            Some(max_bin) => hedgerow::Bins::quantiles(&matrix, max_bin, threads),
            None => hedgerow::Bins::exact(&matrix, threads),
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
        labels: PyReadonlyArray1<f64>,
        weights: Option<PyReadonlyArray1<f64>>,
        outputs: usize,
    ) -> PyResult<Self> {
        let weights = weights.as_ref().map(PyReadonlyArray1::as_array);
        Ok(Self(Arc::new(hedgerow::Targets::new(labels.as_array(), weights, outputs).or_raise()?)))
    }

    fn means(&self, py: Python) -> Vec<f64> {
        py.detach(|| self.0.means())
    }

    fn mean_weight(&self) -> f64 {
        self.0.total_weight() / self.0.rows() as f64
    }
}
