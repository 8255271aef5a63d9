//! `Model.predict_row`, which Python calls directly.
//!
//! It reads the plain rows and values that requests are made of. Anything else, bad input included,
//! goes to the package's general input path, so that the rules and the messages live there alone.

use hedgerow::{Conventions, Schema};
use numpy::prelude::*;
use numpy::{PyArray1, PyUntypedArray};
use once_cell::race::OnceBox;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};
use serde_json::Value;
use smallvec::SmallVec;

use crate::call::OrRaise;
use crate::cell::{Cells, Field, Naming};
use crate::model::{Model, scale};

type Row = SmallVec<[f64; 64]>;

/// The base class of `hedgerow.Model`.
#[pyclass(frozen, subclass, module = "hedgerow._core")]
pub struct RowScorer {
    model: Py<Model>,
    reader: OnceBox<Reader>,
}

#[pymethods]
impl RowScorer {
    #[new]
    #[pyo3(signature = (model, *_others))]
    fn new(model: Py<Model>, _others: &Bound<PyTuple>) -> Self {
        Self { model, reader: OnceBox::new() }
    }

    /// Scores one row: a dict, list, tuple or 1-D array. The result is `predict([row])[0]`.
    #[pyo3(signature = (row, *, offset=None, output="response", rounds=None))]
    fn predict_row<'py>(
        this: &Bound<'py, Self>,
        row: &Bound<'py, PyAny>,
        offset: Option<&Bound<'py, PyAny>>,
        output: &str,
        rounds: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, model) = (this.py(), this.get().model.get());
        let (reader, mut values) = (this.get().reader(py)?, Row::new());
        let Some(offsets) = reader.read_with_offsets(row, offset, &mut values) else {
            return this.call_method1("_predict_any_row", (row, offset, output, rounds));
        };
        let scorer = model.scorer(rounds)?;
        let Some(scale) = scale(output)? else {
            return Ok(PyArray1::from_vec(py, scorer.row_leaves(&values).or_raise()?).into_any());
        };
        let offsets = (!offsets.is_empty()).then_some(&*offsets);
        match &*scorer.predict_row(&values, offsets, scale).or_raise()? {
            [score] => score.into_bound_py_any(py),
            scores => Ok(PyArray1::from_slice(py, scores).into_any()),
        }
    }

    /// The values of one row followed by its offsets, if they are plain.
    fn _read_row<'py>(
        &self,
        row: &Bound<'py, PyAny>,
        offset: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyArray1<f64>>>> {
        let mut values = Row::new();
        let offsets = self.reader(row.py())?.read_with_offsets(row, offset, &mut values);
        Ok(offsets.map(|offsets| PyArray1::from_iter(row.py(), values.into_iter().chain(offsets))))
    }

    /// The values of some rows, if all of them are plain.
    ///
    /// If `are_matched`, they are tuples whose values were matched to the features by name.
    fn _read_rows<'py>(
        &self,
        rows: &Bound<'py, PyList>,
        are_matched: bool,
    ) -> PyResult<Option<Bound<'py, PyArray1<f64>>>> {
        let (reader, mut values) = (self.reader(rows.py())?, Row::new());
        let naming = if are_matched { Naming::ByName } else { Naming::ByPosition };
        let are_plain = rows.iter().all(|row| reader.read(&row, naming, &mut values).is_some());
        Ok(are_plain.then(|| PyArray1::from_vec(rows.py(), values.into_vec())))
    }
}

impl RowScorer {
    fn reader(&self, py: Python) -> PyResult<&Reader> {
        self.reader.get_or_try_init(|| Reader::new(py, &self.model.get().0).map(Box::new))
    }
}

/// How a model's rows are read.
struct Reader {
    cells: Cells,
    fields: Vec<Field>,
    /// The keys that each feature may have in a dict. Empty if dicts are not plain for this model.
    keys: Vec<SmallVec<[Py<PyAny>; 2]>>,
    /// Whether an array's numbers can be taken as they are.
    is_numeric: bool,
    offset_count: usize,
    offset_key: Option<Py<PyAny>>,
}

impl Reader {
    fn new(py: Python, model: &hedgerow::Model) -> PyResult<Self> {
        let schema = &*model.schema;
        let fields: Vec<_> = schema.columns.iter().map(|column| Field::new(column)).collect();
        let keys = schema.columns.iter().map_while(|column| keys(py, &column.name, schema));
        let offset_key = schema.offset_column.as_str().filter(|_| schema.missing.is_none());
        Ok(Self {
            cells: Cells::new(py, schema)?,
            is_numeric: fields.iter().all(Field::takes_any_number),
            fields,
            keys: if schema.requires_categories { Vec::new() } else { keys.collect() },
            offset_count: if schema.requires_offset { model.outputs() } else { 0 },
            offset_key: offset_key.map(|key| PyString::intern(py, key).into_any().unbind()),
        })
    }

    /// Appends a single row's values and returns its offsets; `None` if they are not plain.
    #[inline]
    fn read_with_offsets(
        &self,
        row: &Bound<PyAny>,
        offset: Option<&Bound<PyAny>>,
        values: &mut Row,
    ) -> Option<SmallVec<[f64; 1]>> {
        self.read(row, Naming::ByPosition, values)?;
        self.offsets(row, offset)
    }

    /// Appends a row's values; `None` if it is not plain.
    fn read(&self, row: &Bound<PyAny>, tuples: Naming, values: &mut Row) -> Option<()> {
        if let Ok(dict) = row.cast_exact::<PyDict>() {
            let find = |key| dict.get_item(key).ok().flatten();
            let cells = self.keys.iter().map(|keys| keys.iter().find_map(find));
            self.read_cells(cells, Naming::ByName, values)
        } else if let Ok(list) = row.cast_exact::<PyList>() {
            self.read_cells(list.iter().map(Some), Naming::ByPosition, values)
        } else if let Ok(tuple) = row.cast_exact::<PyTuple>() {
            self.read_cells(tuple.iter().map(Some), tuples, values)
        } else {
            self.read_array(row.cast_exact().ok()?, values)
        }
    }

    fn read_cells<'py>(
        &self,
        cells: impl ExactSizeIterator<Item = Option<Bound<'py, PyAny>>>,
        naming: Naming,
        values: &mut Row,
    ) -> Option<()> {
        (cells.len() == self.fields.len()).then_some(())?;
        let end = values.len() + self.fields.len();
        for (cell, field) in cells.zip(&self.fields) {
            values.push(self.cells.read(&cell?, field, naming)?);
        }
        // Another thread may have shortened a list.
        (values.len() == end).then_some(())
    }

    /// Copies the array, since borrowing one takes a lock that all threads share.
    fn read_array(&self, array: &Bound<PyUntypedArray>, values: &mut Row) -> Option<()> {
        let first = values.len();
        if let (Ok(floats), true) = (array.cast::<PyArray1<f32>>(), self.is_numeric)
            && let Ok(floats) = floats.to_vec()
        {
            values.extend(floats.into_iter().map(f64::from));
        } else if let (Ok(floats), true) = (array.cast::<PyArray1<f64>>(), self.is_numeric)
            && let Ok(floats) = floats.to_vec()
        {
            values.extend_from_slice(&floats);
        } else {
            let kind = array.dtype().kind();
            let list = b"biufOU".contains(&kind).then(|| array.call_method0("tolist"))?.ok()?;
            return self.read_cells(
                list.cast::<PyList>().ok()?.iter().map(Some),
                Naming::ByPosition,
                values,
            );
        }
        (values.len() - first == self.fields.len()).then_some(())
    }

    /// The row's offsets, which are none if the model takes none; `None` if they are not plain.
    fn offsets(
        &self,
        row: &Bound<PyAny>,
        given: Option<&Bound<PyAny>>,
    ) -> Option<SmallVec<[f64; 1]>> {
        let offset = match (self.offset_count, given) {
            (0, None) => return Some(SmallVec::new()),
            (1, Some(given)) => self.cells.number(given),
            (1, None) => {
                let stored = row.cast_exact::<PyDict>().ok()?.get_item(self.offset_key.as_ref()?);
                self.cells.number(&stored.ok()??)
            }
            _ => None,
        };
        offset
            .filter(|offset| (1e-40..1e40).contains(&offset.abs()) || *offset == 0.0)
            .map(|o| [o].into())
    }
}

/// The keys that a column goes by; `None` if it has no name.
fn keys(py: Python, name: &Value, schema: &Schema) -> Option<SmallVec<[Py<PyAny>; 2]>> {
    let text = |text: &str| PyString::intern(py, text).into_any().unbind();
    let Some(name) = name.as_str() else {
        let number = name.as_i64()?;
        return Some([number.into_py_any(py).ok()?, text(&number.to_string())].into());
    };
    let may_be_spaced = schema.conventions == Conventions::Lightgbm && name.contains('_');
    Some(
        [text(name)]
            .into_iter()
            .chain(may_be_spaced.then(|| text(&name.replace('_', " "))))
            .collect(),
    )
}
