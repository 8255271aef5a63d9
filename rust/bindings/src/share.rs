//! One process's part in a fit, over a link that Python provides.

use std::sync::Arc;

use hedgerow::{Error, Peers, Threads};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::call::{Jobs, OrRaise, run};

struct Link(Py<PyAny>);

impl hedgerow::Link for Link {
    fn send(&self, to: usize, message: &[u8]) -> hedgerow::Result<()> {
        in_python(|py| {
            self.0.call_method1(py, "send", (to, PyArray1::from_slice(py, message))).map(drop)
        })
    }

    fn receive(
        &self,
        from: usize,
        read: &mut dyn FnMut(&[u8]) -> hedgerow::Result<()>,
    ) -> hedgerow::Result<()> {
        in_python(|py| {
            let message = self.0.bind(py).call_method1("receive", (from,))?;
            Ok(read(message.extract::<PyReadonlyArray1<u8>>()?.as_slice()?))
        })?
    }
}

fn in_python<R>(call: impl FnOnce(Python) -> PyResult<R>) -> hedgerow::Result<R> {
    let result = Python::try_attach(|py| call(py).map_err(|error| error.to_string()));
    result.unwrap_or_else(|| Err("Python is shutting down".into())).map_err(Error::Peer)
}

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Share(pub Arc<hedgerow::Share>);

#[pymethods]
impl Share {
    #[new]
    fn new(
        spans: Vec<(usize, usize)>,
        all_rows: usize,
        link: Py<PyAny>,
        rank: usize,
        count: usize,
    ) -> PyResult<Self> {
        let spans = spans.into_iter().map(|(start, end)| start..end).collect();
        let peers = Peers { link: Arc::new(Link(link)), rank, count };
        hedgerow::Share::new(spans, all_rows, peers).map(Arc::new).map(Self).or_raise()
    }

    #[staticmethod]
    fn whole(rows: usize) -> Self {
        Self(Arc::new(hedgerow::Share::whole(rows)))
    }

    fn numbers<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<usize>> {
        PyArray1::from_iter(py, (0..self.0.rows()).map(|row| self.0.number_of(row)))
    }

    fn subset(&self, py: Python, rows: usize) -> PyResult<Self> {
        py.detach(|| self.0.subset(rows)).map(Arc::new).map(Self).or_raise()
    }

    #[getter]
    fn all_rows(&self) -> usize {
        self.0.all_rows()
    }

    fn total(&self, py: Python, values: PyReadonlyArray1<f64>) -> PyResult<f64> {
        let values = values.as_slice()?;
        py.detach(|| hedgerow::exact_total(values, None, &self.0)).or_raise()
    }

    fn gather<'py>(
        &self,
        py: Python<'py>,
        values: PyReadonlyArray1<f64>,
        columns: usize,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let values = values.as_slice()?;
        Ok(PyArray1::from_vec(py, py.detach(|| self.0.gather(values, columns)).or_raise()?))
    }
}

/// [`run`], for a job that waits for the share's peers if it has any.
pub fn run_shared<R: Send>(
    py: Python,
    share: &hedgerow::Share,
    n_jobs: Jobs,
    work: usize,
    job: impl FnOnce(&Threads) -> hedgerow::Result<R> + Send,
) -> PyResult<R> {
    if share.has_peers() {
        return py.detach(|| Threads::run_here(n_jobs, job)).or_raise();
    }
    run(py, n_jobs, work, job)
}
