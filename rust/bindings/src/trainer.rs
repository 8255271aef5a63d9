//! A fit in progress.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hedgerow::{Derivatives, Route, Tables, Threads, Validation};
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::bins::Bins;
use crate::call::{Jobs, OrRaise, parse, run};
use crate::data::{Listwise, Metrics, Targets};
use crate::model::{Model, Program};
use crate::share::run_shared;
use crate::table::{Borrowed, Matrix, Schema, for_each_batch};

/// `advance` returns after about this long, so that other jobs get their turn on the pool.
const TIME_SLICE: Duration = Duration::from_millis(100);

/// Where the gradients come from.
#[derive(FromPyObject)]
enum Source<'py> {
    Program(Bound<'py, Program>),
    Listwise(Bound<'py, Listwise>),
    Given(PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>),
}

impl Source<'_> {
    fn derivatives(&self) -> Derivatives<'_> {
        match self {
            Self::Program(program) => Derivatives::Program(&program.get().0),
            Self::Listwise(loss) => Derivatives::Listwise(&loss.get().0),
            Self::Given(g, h) => Derivatives::Given(g.as_array(), h.as_array()),
        }
    }
}

/// A validation set's [`Route`].
#[derive(FromPyObject)]
enum AnyRoute {
    Table(Py<Matrix>),
    Bins(Py<Bins>),
    /// `None` stands for all the training rows.
    Rows(Option<Vec<u32>>),
}

impl AnyRoute {
    /// `matrix` is its table, borrowed. `margins` are the training rows'.
    fn view<'a>(&'a self, matrix: Option<&'a hedgerow::Matrix>, margins: &'a [f64]) -> Route<'a> {
        match self {
            Self::Table(_) => Route::Table(matrix.expect("it was borrowed")),
            Self::Bins(bins) => Route::Bins(&bins.get().0),
            Self::Rows(Some(rows)) => Route::HeldOut(rows, margins),
            Self::Rows(None) => Route::Training(margins),
        }
    }
}

#[pyclass(module = "hedgerow._core")]
pub struct Trainer {
    core: hedgerow::Trainer,
    targets: Arc<hedgerow::Targets>,
    schema: Arc<hedgerow::Schema>,
    validations: Vec<(AnyRoute, Validation)>,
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
        tables: [Option<Py<Matrix>>; 2],
    ) -> PyResult<Self> {
        let (bins, targets) = (Arc::clone(&bins.0), Arc::clone(&targets.0));
        let core = hedgerow::Trainer::new(bins, Arc::clone(&targets), &intercepts, parse(params)?)
            .or_raise()?;
        Ok(Self { core, targets, schema: Arc::clone(&schema.0), validations: Vec::new(), tables })
    }

    fn continue_from(
        &mut self,
        model: &Model,
        weights: Vec<f64>,
        batches: &Bound<PyAny>,
        n_jobs: Jobs,
    ) -> PyResult<()> {
        let core = &mut self.core;
        core.continue_from(&model.0, &weights).or_raise()?;
        for_each_batch(batches, n_jobs, model.0.trees.len() + 10, |matrix, first_row, threads| {
            core.catch_up(matrix, first_row, threads)
        })
    }

    fn watch(
        &mut self,
        held: AnyRoute,
        targets: &Targets,
        batches: &Bound<PyAny>,
        n_jobs: Jobs,
    ) -> PyResult<()> {
        let mut state =
            Validation::new(Arc::clone(&targets.0), self.core.intercepts()).or_raise()?;
        let trees = self.core.trees(usize::MAX).or_raise()?;
        for_each_batch(batches, n_jobs, trees.len() + 10, |matrix, first_row, threads| {
            state.catch_up(&trees, matrix, first_row, threads)
        })?;
        self.validations.push((held, state));
        Ok(())
    }

    fn advance(
        &mut self,
        py: Python,
        source: Source,
        metrics: &Metrics,
        most_rounds: usize,
        n_jobs: Jobs,
    ) -> PyResult<Vec<Vec<Vec<f64>>>> {
        let (Self { core, validations, tables, targets, .. }, derivatives) =
            (self, source.derivatives());
        let table = |(held, _): &(AnyRoute, _)| {
            if let AnyRoute::Table(table) = held { Some(table.clone_ref(py)) } else { None }
        };
        let borrowed = borrow_all(py, &validations.iter().map(table).collect::<Vec<_>>())?;
        let matrices = view_all(&borrowed)?;
        let work = core.work() + validations.iter().map(|(_, state)| state.work()).sum::<usize>();

        let work = work.saturating_mul(most_rounds);
        run_on(py, (tables, targets), n_jobs, work, |tables, threads| {
            let (start, mut scores) = (Instant::now(), Vec::new());
            // Peers must stop together, and their clocks differ.
            let has_time = || targets.share().has_peers() || start.elapsed() < TIME_SLICE;
            while scores.len() < most_rounds && (scores.is_empty() || has_time()) {
                let changes = core.step(derivatives, tables, threads)?;
                let sets = validations.iter_mut().zip(&matrices).map(|((held, state), matrix)| {
                    let route = held.view(matrix.as_ref(), core.current_margins());
                    state.update(route, &changes, threads)?;
                    state.judge(&metrics.0, threads)
                });
                scores.push(sets.collect::<hedgerow::Result<_>>()?);
            }
            Ok(scores)
        })
    }

    fn refit(&mut self, py: Python, model: &Model, source: Source, n_jobs: Jobs) -> PyResult<()> {
        let (Self { core, tables, targets, .. }, derivatives) = (self, source.derivatives());
        run_on(py, (tables, targets), n_jobs, 100 * targets.rows(), |tables, threads| {
            core.refit(&model.0, derivatives, tables, threads)
        })
    }

    fn set_learning_rate(&mut self, rate: f64) {
        self.core.set_learning_rate(rate);
    }

    fn margins(&mut self, py: Python, n_jobs: Jobs) -> PyResult<Margins> {
        let Self { core, tables, targets, .. } = self;
        let work = if tables[1].is_some() { core.work() } else { 0 };
        run_on(py, (tables, targets), n_jobs, work, |tables, threads| core.margins(tables, threads))
            .map(Margins)
    }

    fn margins_of<'py>(&self, py: Python<'py>, set: Option<usize>) -> Bound<'py, PyArray1<f64>> {
        let margins =
            set.map_or(self.core.current_margins(), |set| self.validations[set].1.margins());
        PyArray1::from_slice(py, margins)
    }

    fn scores<'py>(
        &self,
        py: Python<'py>,
        set: Option<usize>,
        metrics: &Metrics,
        n_jobs: Jobs,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let margins =
            set.map_or(self.core.current_margins(), |set| self.validations[set].1.margins());
        let scores = |threads: &Threads| metrics.0.scores(margins, self.targets.outputs(), threads);
        Ok(PyArray1::from_vec(py, run(py, n_jobs, 3 * margins.len(), scores)?))
    }

    fn judge(
        &self,
        py: Python,
        set: Option<usize>,
        metrics: &Metrics,
        n_jobs: Jobs,
    ) -> PyResult<Vec<f64>> {
        let (margins, set) = (self.core.current_margins(), set.map(|set| &self.validations[set].1));
        run_shared(
            py,
            self.targets.share(),
            n_jobs,
            set.map_or(20 * margins.len(), Validation::work),
            |threads| match set {
                Some(set) => set.judge(&metrics.0, threads),
                None => metrics.0.of(margins, &self.targets, threads),
            },
        )
    }

    fn first_cover(&self) -> PyResult<f64> {
        let first_round = self.core.trees(1).or_raise()?;
        Ok(first_round.iter().map(|tree| tree.cover()).reduce(f64::max).unwrap_or(f64::INFINITY))
    }

    fn weights(&self, rounds: usize) -> Vec<f64> {
        self.core.weights(rounds)
    }

    fn snapshot(&self, rounds: usize, link: &Program) -> PyResult<Model> {
        self.core.snapshot(rounds, Arc::clone(&self.schema), link.0.clone()).map(Model).or_raise()
    }
}

fn borrow_all<'py>(
    py: Python<'py>,
    tables: &[Option<Py<Matrix>>],
) -> PyResult<Vec<Option<Borrowed<'py>>>> {
    tables
        .iter()
        .map(|table| table.as_ref().map(|table| table.get().borrow(py)).transpose())
        .collect()
}

fn view_all<'a>(tables: &'a [Option<Borrowed>]) -> PyResult<Vec<Option<hedgerow::Matrix<'a>>>> {
    tables.iter().map(|table| table.as_ref().map(Borrowed::view).transpose()).collect()
}

/// [`run`], with the training tables borrowed.
fn run_on<R: Send>(
    py: Python,
    (tables, targets): (&[Option<Py<Matrix>>; 2], &hedgerow::Targets),
    n_jobs: Jobs,
    work: usize,
    job: impl FnOnce(Tables, &Threads) -> hedgerow::Result<R> + Send,
) -> PyResult<R> {
    let borrowed = borrow_all(py, tables)?;
    let matrices = view_all(&borrowed)?;
    let tables = Tables { for_binning: matrices[0].as_ref(), for_scoring: matrices[1].as_ref() };
    run_shared(py, targets.share(), n_jobs, work, |threads| job(tables, threads))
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
