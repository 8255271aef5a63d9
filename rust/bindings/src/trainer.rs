//! A fit in progress.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hedgerow::{Derivatives, Parts, Tables, Threads, even_rounds};
use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::{Jobs, OrRaise, parse, run};
use crate::data::{Bins, Targets};
use crate::model::{Model, Program};
use crate::table::{Borrowed, Matrix, Schema};

/// `advance` returns after about this long, so that other jobs get their turn on the pool.
const TIME_SLICE: Duration = Duration::from_millis(100);

/// Where the gradients come from.
#[derive(FromPyObject)]
enum Source<'py> {
    Program(Bound<'py, Program>),
    Given(PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>),
}

/// A validation set, with the metrics to judge it by.
#[pyclass(frozen, module = "hedgerow._core")]
pub struct Validation {
    matrix: Py<Matrix>,
    targets: Arc<hedgerow::Targets>,
    metrics: hedgerow::Program,
}

#[pymethods]
impl Validation {
    #[new]
    fn new(matrix: Py<Matrix>, targets: &Targets, metrics: &Program) -> Self {
        Self { matrix, targets: Arc::clone(&targets.0), metrics: metrics.0.clone() }
    }
}

#[pyclass(module = "hedgerow._core")]
pub struct Trainer {
    core: hedgerow::Trainer,
    schema: Arc<hedgerow::Schema>,
    intercepts: Vec<f64>,
    validations: Vec<(Py<Validation>, hedgerow::Validation)>,
    /// The training table for binning, and for scoring, if the settings need it again.
    tables: [Option<Py<Matrix>>; 2],
}

#[pymethods]
impl Trainer {
    #[new]
    fn new(
        bins: &Bins,
        targets: &Targets,
        schema: &Schema,
        intercepts: Vec<f64>,
        params: &str,
        validations: Vec<Py<Validation>>,
        tables: [Option<Py<Matrix>>; 2],
    ) -> PyResult<Self> {
        let (bins, targets) = (Arc::clone(&bins.0), Arc::clone(&targets.0));
        let trainer =
            hedgerow::Trainer::new(bins, targets, &intercepts, parse(params)?).or_raise()?;
        let validations = validations.into_iter().map(|set| {
            let state = hedgerow::Validation::new(Arc::clone(&set.get().targets), &intercepts)?;
            Ok((set, state))
        });
        let validations = validations.collect::<hedgerow::Result<_>>().or_raise()?;
        Ok(Self { core: trainer, schema: Arc::clone(&schema.0), intercepts, validations, tables })
    }

    fn advance(
        &mut self,
        py: Python,
        source: Source,
        most_rounds: usize,
        n_jobs: Jobs,
    ) -> PyResult<Vec<Vec<Vec<f64>>>> {
        let Self { core: trainer, validations, tables, .. } = self;
        let derivatives = match &source {
            Source::Program(program) => Derivatives::Program(&program.get().0),
            Source::Given(g, h) => Derivatives::Given(g.as_array(), h.as_array()),
        };
        let borrowed = validations.iter().map(|(set, _)| set.get().matrix.get().borrow(py));
        let borrowed = borrowed.collect::<PyResult<Vec<_>>>()?;
        let matrices = borrowed.iter().map(Borrowed::view).collect::<PyResult<Vec<_>>>()?;
        let work =
            trainer.work() + validations.iter().map(|(_, state)| state.work()).sum::<usize>();

        run_on(py, tables, n_jobs, work.saturating_mul(most_rounds), |tables, threads| {
            let (start, mut scores) = (Instant::now(), Vec::new());
            while scores.len() < most_rounds && (scores.is_empty() || start.elapsed() < TIME_SLICE)
            {
                let round = trainer.step(derivatives, tables, threads)?;
                let sets = validations.iter_mut().zip(&matrices).map(|((set, state), matrix)| {
                    state.update(matrix, &round, &set.get().metrics, threads)
                });
                scores.push(sets.collect::<hedgerow::Result<_>>()?);
            }
            Ok(scores)
        })
    }

    fn margins(&mut self, py: Python, n_jobs: Jobs) -> PyResult<Margins> {
        let Self { core, tables, .. } = self;
        let work = if tables[1].is_some() { core.work() } else { 0 };
        run_on(py, tables, n_jobs, work, |tables, threads| core.margins(tables, threads)).map(Margins)
    }

    fn first_cover(&self) -> PyResult<f64> {
        let first_round = self.core.trees(1).or_raise()?;
        Ok(first_round.iter().map(|tree| tree.cover()).reduce(f64::max).unwrap_or(f64::INFINITY))
    }

    fn snapshot(&self, rounds: usize, link: &Program) -> PyResult<Model> {
        let (schema, intercepts) = (Arc::clone(&self.schema), self.intercepts.clone());
        let (trees, link) = (self.core.trees(rounds).or_raise()?, link.0.clone());
        let round_ends = even_rounds(trees.len(), self.core.trees_per_round());
        let parts = Parts { schema, intercepts, trees, round_ends, link, is_averaged: false };
        hedgerow::Model::new(parts).map(Model).or_raise()
    }
}

/// [`run`], with the training tables borrowed.
fn run_on<R: Send>(
    py: Python,
    tables: &[Option<Py<Matrix>>; 2],
    n_jobs: Jobs,
    work: usize,
    job: impl FnOnce(Tables, &Threads) -> hedgerow::Result<R> + Send,
) -> PyResult<R> {
    let [first, second] = tables.each_ref().map(|table| table.as_ref().map(|t| t.get().borrow(py)).transpose());
    let borrowed = [first?, second?];
    let [first, second] = borrowed.each_ref().map(|table| table.as_ref().map(Borrowed::view).transpose());
    let (first, second) = (first?, second?);
    let tables = Tables { for_binning: first.as_ref(), for_scoring: second.as_ref() };
    run(py, n_jobs, work, |threads| job(tables, threads))
}

/// Lends margins to NumPy, read-only. An array made from this keeps it, and so them, alive.
#[pyclass(frozen, module = "hedgerow._core")]
struct Margins(Arc<Vec<f64>>);

#[pymethods]
impl Margins {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", (self.0.len(),))?;
        interface.set_item("typestr", "=f8")?;
        interface.set_item("data", (self.0.as_ptr().expose_provenance(), true))?;
        Ok(interface)
    }
}
