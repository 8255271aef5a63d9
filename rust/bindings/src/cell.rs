//! Plain Python values as the numbers that the engine takes. `None` means not plain.

use foldhash::HashMap;
use hedgerow::{Column, ColumnKind, OnUnknown, Schema};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyDate, PyDateTime, PyDelta, PyFloat, PyInt, PyString, PyType, PyTzInfo,
};

/// A float this large may not be the integer that it was meant to be.
const LEAST_INEXACT: f64 = (1 << 24) as f64;

/// How a row's values were matched to the features.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    ByName,
    ByPosition,
}

/// What one feature takes.
pub enum Field {
    Number,
    Time(ColumnKind),
    Level(Box<Levels>),
}

pub struct Levels {
    texts: HashMap<Box<str>, u32>,
    integers: HashMap<i64, u32>,
    /// Whether, in a row without names, a number is a code. `None` if it could be either.
    takes_codes: Option<bool>,
}

impl Field {
    pub fn new(column: &Column) -> Self {
        let Column { kind, levels, .. } = column;
        match kind {
            ColumnKind::Number => return Self::Number,
            ColumnKind::Code if levels.is_empty() => return Self::Number,
            ColumnKind::Category | ColumnKind::Code => {}
            _ => return Self::Time(*kind),
        }
        let numbered = || levels.iter().zip(0..);
        let is_clear = numbered().all(|(level, code)| level.is_string() || *level == code);
        Self::Level(Box::new(Levels {
            texts: numbered().filter_map(|(level, i)| Some((level.as_str()?.into(), i))).collect(),
            integers: numbered().filter_map(|(level, i)| Some((level.as_i64()?, i))).collect(),
            takes_codes: if *kind == ColumnKind::Code {
                is_clear.then_some(true)
            } else {
                Some(false)
            },
        }))
    }

    /// Whether any number in a row without names is taken as it is.
    pub fn takes_any_number(&self) -> bool {
        match self {
            Self::Level(levels) => levels.takes_codes == Some(true),
            other => matches!(other, Self::Number),
        }
    }
}

pub struct Cells {
    /// NumPy's.
    scalar_types: Vec<Py<PyType>>,
    unknown: Option<f64>,
}

impl Cells {
    pub fn new(py: Python, schema: &Schema) -> PyResult<Self> {
        let numpy = py.import("numpy")?;
        let names = "float64 float32 int64 int32 int16 int8 uint64 uint32 uint16 uint8 bool_";
        let types = names.split(' ').map(|name| Ok(numpy.getattr(name)?.cast_into()?.unbind()));
        let unknown = (schema.on_unknown == OnUnknown::Missing).then_some(f64::NAN);
        Ok(Self { scalar_types: types.collect::<PyResult<_>>()?, unknown })
    }

    #[inline]
    pub fn read(&self, cell: &Bound<PyAny>, field: &Field, naming: Naming) -> Option<f64> {
        match field {
            _ if cell.is_none() => Some(f64::NAN),
            Field::Number => self.number(cell),
            Field::Level(levels) => self.level(cell, levels, naming),
            Field::Time(kind) => {
                self.number(cell).map_or_else(|| time(cell, *kind), |n| n.is_nan().then_some(n))
            }
        }
    }

    #[inline]
    pub fn number(&self, cell: &Bound<PyAny>) -> Option<f64> {
        if let Ok(float) = cell.cast_exact::<PyFloat>() {
            return Some(float.value());
        }
        let is_plain = cell.is_exact_instance_of::<PyInt>()
            || cell.is_exact_instance_of::<PyBool>()
            || self.scalar_types.iter().any(|plain| plain.as_ptr() == cell.get_type_ptr().cast());
        is_plain.then(|| cell.extract().ok())?
    }

    fn level(&self, cell: &Bound<PyAny>, levels: &Levels, naming: Naming) -> Option<f64> {
        if let Ok(text) = cell.cast_exact::<PyString>() {
            let text = text.to_str().ok()?;
            // An interval may match a level once it has been tidied.
            let is_unknown = !levels.texts.is_empty() && !text.starts_with(['(', '[']);
            let found = levels.texts.get(text).map(|&position| position.into());
            return found.or(self.unknown.filter(|_| is_unknown));
        }
        let number = self.number(cell)?;
        if number.is_nan() || (naming == Naming::ByPosition && levels.takes_codes?) {
            return Some(number);
        }
        let is_exact = number.abs() < LEAST_INEXACT && number.fract() == 0.0;
        let integer = if is_exact { number as i64 } else { cell.extract().ok()? };
        let found = levels.integers.get(&integer).map(|&position| position.into());
        found.or(self.unknown.filter(|_| !levels.integers.is_empty()))
    }
}

fn time(cell: &Bound<PyAny>, kind: ColumnKind) -> Option<f64> {
    let py = cell.py();
    let (name, seconds) = if cell.is_exact_instance_of::<PyString>() {
        let parse = py.get_type::<PyDateTime>().getattr(intern!(py, "fromisoformat")).ok()?;
        plain_time(&parse.call1((cell,)).ok()?).ok()?
    } else {
        plain_time(cell).ok()?
    };
    let found = match name {
        "instant" => ColumnKind::Instant,
        "datetime" => ColumnKind::Datetime,
        _ => ColumnKind::Duration,
    };
    (found == kind && !seconds.is_nan()).then_some(seconds)
}

/// The kind of a date, a datetime or a timedelta, and its seconds.
#[pyfunction]
pub fn plain_time(value: &Bound<PyAny>) -> PyResult<(&'static str, f64)> {
    let py = value.py();
    let since_1970 = |zone| value.sub(PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, zone)?);
    let (kind, span) = if value.is_instance_of::<PyDelta>() {
        ("duration", value.clone())
    } else if !value.is_instance_of::<PyDateTime>() {
        ("datetime", value.cast::<PyDate>()?.sub(PyDate::new(py, 1970, 1, 1)?)?)
    } else if value.call_method0(intern!(py, "utcoffset"))?.is_none() {
        ("datetime", since_1970(None)?)
    } else {
        ("instant", since_1970(Some(&PyTzInfo::utc(py)?.to_owned()))?)
    };
    let part = |name| span.getattr_opt(name)?.map_or(Ok(0), |part| part.extract::<i64>());
    let whole = 86_400 * part(intern!(py, "days"))? + part(intern!(py, "seconds"))?;
    let nanoseconds = 1000 * part(intern!(py, "microseconds"))? + part(intern!(py, "nanoseconds"))?;
    Ok((kind, whole as f64 + nanoseconds as f64 / 1e9))
}
