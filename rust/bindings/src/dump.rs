//! Trees in XGBoost's terms.

use hedgerow::{Dump, NodeRecord, Question, SplitRecord};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::call::{Jobs, OrRaise, parse, run};
use crate::model::Model;

#[pyfunction]
pub fn dump(
    py: Python,
    model: &Model,
    legend: Vec<(String, String)>,
    format: &str,
    with_stats: bool,
    n_jobs: Jobs,
) -> PyResult<Vec<String>> {
    let dump = Dump { legend: &legend, format: parse(format)?, with_stats };
    run(py, n_jobs, Dump::work(&model.0), |threads| dump.trees(&model.0, threads))
}

#[pyfunction]
pub fn questions<'py>(
    py: Python<'py>,
    model: &Model,
    types: Vec<String>,
) -> PyResult<Bound<'py, PyList>> {
    let nodes = model.0.nodes(0..model.0.trees.len()).or_raise()?;
    let rows = nodes.into_iter().map(
        |NodeRecord { tree, number, output, cover, values, split, .. }| {
            let branch = split.map(|split @ SplitRecord { feature, gain, .. }| {
                let kind = types.get(feature as usize).map_or("", String::as_str);
                let Question { threshold, codes, ways, .. } = Question::new(split, kind);
                (feature, threshold, codes, ways, gain)
            });
            (tree, number, output, cover, values, branch)
        },
    );
    PyList::new(py, rows)
}
