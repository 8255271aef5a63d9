//! Explanations, and the trees as a table.

use hedgerow::{Explanation, Method, NodeRecord, SplitRecord};
use numpy::{Element, PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::{Jobs, OrRaise, run};
use crate::model::Model;
use crate::table::{Borrowed, Matrix, aligned};

type Floats<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Explainer(hedgerow::Explainer);

#[pymethods]
impl Explainer {
    #[new]
    fn new(py: Python, model: &Model) -> PyResult<Self> {
        py.detach(|| hedgerow::Explainer::new(&model.0)).map(Self).or_raise()
    }

    fn explain<'py>(
        &self,
        py: Python<'py>,
        matrix: &Matrix,
        offsets: Option<PyReadonlyArray2<f64>>,
        has_interactions: bool,
        background: Option<&Matrix>,
        n_jobs: Jobs,
    ) -> PyResult<(Floats<'py>, Floats<'py>, Floats<'py>, Option<Floats<'py>>)> {
        let (matrix, background) =
            (matrix.borrow(py)?, background.map(|b| b.borrow(py)).transpose()?);
        let (matrix, background) =
            (matrix.view()?, background.as_ref().map(Borrowed::view).transpose()?);
        let method = match &background {
            Some(background) => Method::Background(background),
            None if has_interactions => Method::Interactions,
            None => Method::Paths,
        };
        let offsets = offsets.map(aligned).transpose()?;
        let offsets = offsets.as_ref().map(PyReadonlyArray2::as_array);
        let work = self.0.work(matrix.rows(), method);
        let Explanation { data, base_values, values, interactions, .. } =
            run(py, n_jobs, work, |threads| self.0.explain(&matrix, offsets, method, threads))?;
        let array = |values| PyArray1::from_vec(py, values);
        Ok((array(data), array(base_values), array(values), interactions.map(array)))
    }

    fn dependence<'py>(
        &self,
        py: Python<'py>,
        features: Vec<usize>,
        grid: PyReadonlyArray2<f64>,
        n_jobs: Jobs,
    ) -> PyResult<Floats<'py>> {
        let grid = aligned(grid)?;
        let grid = grid.as_array();
        let work = self.0.work(grid.nrows(), Method::Paths);
        let margins = run(py, n_jobs, work, |threads| self.0.dependence(&features, grid, threads))?;
        Ok(PyArray1::from_vec(py, margins))
    }
}

#[pyfunction]
pub fn nodes<'py>(
    py: Python<'py>,
    model: &Model,
    tree: Option<usize>,
) -> PyResult<Bound<'py, PyDict>> {
    let trees = tree.map_or(0..model.0.trees.len(), |tree| tree..tree.saturating_add(1));
    let table = Table { nodes: model.0.nodes(trees).or_raise()?, columns: PyDict::new(py) };
    table.add("tree", |node| node.tree as i64)?;
    table.add("output", |node| node.output.map_or(-1, |output| output as i64))?;
    table.add("node", |node| i64::from(node.number))?;
    table.add("depth", |node| i64::from(node.depth))?;
    table.add_of_splits("left", -1, |split| i64::from(split.children[0]))?;
    table.add_of_splits("right", -1, |split| i64::from(split.children[1]))?;
    table.add_of_splits("feature", -1, |split| i64::from(split.feature))?;
    table.add_of_splits("threshold", f64::NAN, |split| split.threshold)?;
    table.add_of_splits("levels", -1, |split| split.levels.map_or(-1, |all| all.len() as i64))?;
    table.add_of_splits("missing_left", false, |split| split.missing_left)?;
    table.add_of_splits("gain", f64::NAN, |split| split.gain)?;
    table.add("cover", |node| node.cover)?;
    table.add("value", |node| node.values.len() as i64)?;
    let levels = table.nodes.iter().filter_map(|node| node.split?.levels).flatten();
    table.columns.set_item("all_levels", PyArray1::from_iter(py, levels.copied()))?;
    let values = table.nodes.iter().flat_map(|node| node.values);
    table.columns.set_item("all_values", PyArray1::from_iter(py, values.copied()))?;
    Ok(table.columns)
}

struct Table<'a, 'py> {
    nodes: Vec<NodeRecord<'a>>,
    columns: Bound<'py, PyDict>,
}

impl Table<'_, '_> {
    fn add<T: Element>(&self, name: &str, cell: impl Fn(&NodeRecord) -> T) -> PyResult<()> {
        let column = PyArray1::from_iter(self.columns.py(), self.nodes.iter().map(cell));
        self.columns.set_item(name, column)
    }

    fn add_of_splits<T: Element + Copy>(
        &self,
        name: &str,
        of_leaf: T,
        cell: impl Fn(SplitRecord) -> T,
    ) -> PyResult<()> {
        self.add(name, |node| node.split.map_or(of_leaf, &cell))
    }
}
