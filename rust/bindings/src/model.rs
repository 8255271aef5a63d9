//! Formulas and trained models.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use hedgerow::{Loaded, Parts, Purpose, Scale, Scorer};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyRange, PySlice};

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

    fn to_json(&self) -> String {
        serde_json::json!(self.0).to_string()
    }

    fn apply(&self, margins: Vec<f64>) -> PyResult<Vec<f64>> {
        self.0.apply(&margins).or_raise()
    }
}

#[pyfunction]
pub fn load(py: Python, file: &[u8]) -> PyResult<Py<PyAny>> {
    match py.detach(|| hedgerow::load(file)).or_raise()? {
        Loaded::Own(model, metadata) => (Model(model), metadata.to_string()).into_py_any(py),
        Loaded::Foreign(foreign) => Foreign(foreign).into_py_any(py),
    }
}

#[pyfunction]
pub fn ubjson_to_json(py: Python, file: &[u8]) -> PyResult<Vec<u8>> {
    py.detach(|| hedgerow::ubjson_to_json(file)).or_raise()
}

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Foreign(hedgerow::Foreign);

#[pymethods]
impl Foreign {
    fn maker(&self) -> &str {
        self.0.maker
    }

    fn facts(&self) -> String {
        self.0.facts.to_string()
    }

    fn greatest_codes(&self) -> BTreeMap<u32, u32> {
        self.0.greatest_codes()
    }

    fn assemble(
        &self,
        schema: &Schema,
        intercepts: Vec<f64>,
        link: &Program,
        is_averaged: bool,
    ) -> PyResult<Model> {
        let (schema, link) = (Arc::clone(&schema.0), link.0.clone());
        let (trees, round_ends) = (self.0.trees.clone(), self.0.round_ends.clone());
        let parts = Parts { schema, intercepts, trees, round_ends, link, is_averaged };
        hedgerow::Model::new(parts).map(Model).or_raise()
    }
}

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Model(pub hedgerow::Model);

/// The scale that `output` names; `None` is leaf numbers.
pub fn scale(output: &str) -> PyResult<Option<Scale>> {
    match output {
        "response" => Ok(Some(Scale::Response)),
        "margin" => Ok(Some(Scale::Margin)),
        "leaf" => Ok(None),
        _ => Err(PyValueError::new_err(format!(
            "output cannot be '{output}'; choose from response, margin, leaf"
        ))),
    }
}

impl Model {
    pub fn scorer(&self, rounds: Option<&Bound<PyAny>>) -> PyResult<Scorer<'_>> {
        let rounds = rounds.map_or(Ok(0..self.0.rounds()), |rounds| self.span(rounds))?;
        self.0.scorer(rounds).or_raise()
    }

    /// The rounds that a count, a `(start, stop)`, a range or a slice stands for.
    fn span(&self, rounds: &Bound<PyAny>) -> PyResult<Range<usize>> {
        let ends = || -> PyResult<[Option<i64>; 3]> {
            if rounds.is_instance_of::<PyRange>() || rounds.is_instance_of::<PySlice>() {
                let part = |name| rounds.getattr(name)?.extract();
                return Ok([part("start")?, part("stop")?, part("step")?]);
            }
            let count = rounds.extract().map(|count| [None, Some(count)]);
            count.or_else(|_| rounds.extract()).map(|[start, stop]| [start, stop, None])
        };
        let all = self.0.rounds() as i64;
        let complaint = || {
            let rule = "rounds must be a count, or a (start, stop), from 0 to";
            format!("{rule} {all}, got {rounds:?}")
        };
        match ends().ok().filter(|_| !rounds.is_instance_of::<PyBool>()) {
            // XGBoost's `iteration_range=(0, 0)` means all, so here it must not quietly mean none.
            Some([Some(0), Some(0), _]) => Err(PyValueError::new_err(
                "rounds=(0, 0) is ambiguous; pass None for all rounds, or 0 for none",
            )),
            Some([start, stop, None | Some(1)]) => {
                match (start.unwrap_or(0), stop.unwrap_or(all)) {
                    (start @ 0.., stop) if start <= stop && stop <= all => {
                        Ok(start as usize..stop as usize)
                    }
                    _ => Err(PyValueError::new_err(complaint())),
                }
            }
            _ => Err(PyTypeError::new_err(complaint())),
        }
    }
}

#[pymethods]
impl Model {
    fn to_json(&self, py: Python, metadata: &str, is_for_hashing: bool) -> PyResult<Vec<u8>> {
        let purpose = if is_for_hashing { Purpose::Hashing } else { Purpose::Saving };
        let metadata = parse(metadata)?;
        Ok(py.detach(|| self.0.to_json(metadata, purpose)))
    }

    fn to_msgpack(&self, py: Python, metadata: &str) -> PyResult<Vec<u8>> {
        let metadata = parse(metadata)?;
        Ok(py.detach(|| self.0.to_msgpack(metadata)))
    }

    #[staticmethod]
    fn from_msgpack(py: Python, bytes: &[u8]) -> PyResult<(Self, String)> {
        let (model, metadata) = py.detach(|| hedgerow::Model::from_msgpack(bytes)).or_raise()?;
        Ok((Self(model), metadata.to_string()))
    }

    fn split_totals<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_vec(py, self.0.split_totals().into_flattened())
    }

    fn schema(&self) -> Schema {
        Schema(Arc::clone(&self.0.schema))
    }

    fn rounds(&self) -> usize {
        self.0.rounds()
    }

    fn outputs(&self) -> usize {
        self.0.outputs()
    }

    fn intercepts(&self) -> Vec<f64> {
        self.0.intercepts.clone()
    }

    fn link(&self) -> Program {
        Program(self.0.link.clone())
    }

    fn is_averaged(&self) -> bool {
        self.0.is_averaged
    }

    fn slice(&self, rounds: &Bound<PyAny>) -> PyResult<Self> {
        self.0.slice(self.span(rounds)?).map(Self).or_raise()
    }

    fn renumbered(&self, schema: &Schema, features: Vec<u32>) -> PyResult<Self> {
        self.0.renumbered(Arc::clone(&schema.0), &features).map(Self).or_raise()
    }

    #[staticmethod]
    fn blend(members: Vec<(Bound<Self>, f64)>) -> PyResult<Self> {
        let members: Vec<_> = members.iter().map(|(model, w)| (&model.get().0, *w)).collect();
        hedgerow::Model::blend(&members).map(Self).or_raise()
    }

    fn with_level_sets(&self, tree: Option<usize>) -> PyResult<Self> {
        let trees = tree.map_or(0..usize::MAX, |tree| tree..tree.saturating_add(1));
        self.0.with_level_sets(trees).map(Self).or_raise()
    }

    fn trees(&self) -> usize {
        self.0.trees.len()
    }

    fn pick(&self, rounds: Vec<usize>) -> PyResult<Self> {
        let (mut trees, mut round_ends) = (Vec::new(), Vec::new());
        for round in rounds {
            let span = self.0.trees_of(round..round.saturating_add(1)).or_raise()?;
            trees.extend_from_slice(&self.0.trees[span]);
            round_ends.push(trees.len());
        }
        let parts = Parts { trees, round_ends, ..Parts::clone(&self.0) };
        hedgerow::Model::new(parts).map(Self).or_raise()
    }

    fn reframe(&self, schema: &Schema, intercepts: Vec<f64>, link: &Program) -> PyResult<Self> {
        let (schema, link) = (Arc::clone(&schema.0), link.0.clone());
        let parts = Parts { schema, intercepts, link, ..Parts::clone(&self.0) };
        hedgerow::Model::new(parts).map(Self).or_raise()
    }

    fn trees_of(&self, rounds: &Bound<PyAny>) -> PyResult<(usize, usize)> {
        self.0.trees_of(self.span(rounds)?).map(|trees| (trees.start, trees.end)).or_raise()
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        matrix: &Matrix,
        offsets: Option<PyReadonlyArray2<f64>>,
        output: &str,
        rounds: Option<&Bound<PyAny>>,
        n_jobs: Jobs,
    ) -> PyResult<Bound<'py, PyAny>> {
        let borrowed = matrix.borrow(py)?;
        let (scorer, matrix) = (self.scorer(rounds)?, borrowed.view()?);
        let (rows, work) = (matrix.rows(), scorer.work(matrix.rows()));
        let Some(scale) = scale(output)? else {
            let leaves = run(py, n_jobs, work, |threads| scorer.leaves(&matrix, threads))?;
            return Ok(PyArray1::from_vec(py, leaves).reshape([rows, scorer.trees()])?.into_any());
        };
        let offsets = offsets.map(aligned).transpose()?;
        let offsets = offsets.as_ref().map(PyReadonlyArray2::as_array);
        let scores =
            run(py, n_jobs, work, |threads| scorer.predict(&matrix, offsets, scale, threads))?;
        let scores = PyArray1::from_vec(py, scores);
        match scorer.width(scale) {
            1 => Ok(scores.into_any()),
            width => Ok(scores.reshape([rows, width])?.into_any()),
        }
    }
}
