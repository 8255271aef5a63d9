//! Lending NumPy arrays to the engine as a table.

use std::sync::Arc;

use hedgerow::{Array, Chunk, Compressed, Lookup, Table};
use numpy::{
    Element, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray, PyReadonlyArray1,
    PyReadonlyArray2,
};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::call::{Jobs, OrRaise, parse, run};

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Schema(pub Arc<hedgerow::Schema>);

#[pymethods]
impl Schema {
    #[new]
    fn new(json: &str, repeats: Vec<usize>) -> PyResult<Self> {
        parse::<hedgerow::Schema>(json)?.repeated(&repeats).map(Arc::new).map(Self).or_raise()
    }

    fn with_statistics(&self, lookups: Vec<HeldLookup>) -> PyResult<Self> {
        let lookups = lookups.into_iter().map(|(columns, codes, values)| Lookup {
            columns,
            codes: lines(&codes),
            values: lines(&values),
        });
        self.0.with_statistics(lookups.collect()).map(Arc::new).map(Self).or_raise()
    }

    fn statistics(&self) -> Vec<(usize, usize)> {
        let statistics = &self.0.statistics;
        (0..statistics.count()).map(|number| statistics.columns(number).into()).collect()
    }

    fn to_json(&self) -> (String, Vec<usize>) {
        let (runs, repeats) = self.0.runs();
        (serde_json::to_string(&runs).expect("a schema holds only what JSON can"), repeats)
    }
}

type HeldLookup<'py> = (Vec<usize>, PyReadonlyArray2<'py, u32>, PyReadonlyArray2<'py, f32>);

fn lines<T: Element + Copy>(array: &PyReadonlyArray2<T>) -> Vec<Vec<T>> {
    array.as_array().outer_iter().map(|line| line.to_vec()).collect()
}

type AnyArray = Py<PyUntypedArray>;
/// Values, and any bitmap of those that are present with the first one's place in it.
type HeldChunk = (AnyArray, Option<(Py<PyArray1<u8>>, usize)>);

#[derive(FromPyObject)]
struct HeldSparse {
    by_row: bool,
    shape: (usize, usize),
    starts: Py<PyArray1<i64>>,
    indices: AnyArray,
    values: AnyArray,
    blanks: Py<PyArray1<f64>>,
}

#[derive(FromPyObject)]
enum Held {
    Array(AnyArray),
    Sparse(HeldSparse),
    Frame(Vec<Vec<HeldChunk>>),
}

/// Arrays that make up a table, kept alive and never copied.
#[pyclass(frozen, module = "hedgerow._core")]
pub struct Matrix {
    held: Held,
    schema: Arc<hedgerow::Schema>,
    kept: Option<Py<PyArray1<u32>>>,
}

#[pymethods]
impl Matrix {
    #[new]
    fn new(held: Held, schema: &Schema, kept: Option<Py<PyArray1<u32>>>) -> Self {
        Self { held, schema: Arc::clone(&schema.0), kept }
    }
}

impl Matrix {
    /// Borrows the arrays for the length of one call.
    pub fn borrow<'py>(&self, py: Python<'py>) -> PyResult<Borrowed<'py>> {
        let table = match &self.held {
            Held::Array(array) => BorrowedTable::Array(numbers(py, array)?),
            Held::Sparse(sparse) => BorrowedTable::Sparse {
                by_row: sparse.by_row,
                shape: sparse.shape,
                starts: sparse.starts.bind(py).try_readonly()?,
                entries: [numbers(py, &sparse.indices)?, numbers(py, &sparse.values)?],
                blanks: sparse.blanks.bind(py).try_readonly()?,
            },
            Held::Frame(columns) => {
                let chunk = |(values, validity): &HeldChunk| {
                    let validity = validity
                        .as_ref()
                        .map(|(bits, at)| bits.bind(py).try_readonly().map(|bits| (bits, *at)));
                    Ok((numbers(py, values)?, validity.transpose()?))
                };
                let columns = columns.iter().map(|chunks| chunks.iter().map(chunk).collect());
                BorrowedTable::Frame(columns.collect::<PyResult<_>>()?)
            }
        };
        let kept = self.kept.as_ref().map(|kept| kept.bind(py).try_readonly()).transpose()?;
        Ok(Borrowed { table, schema: Arc::clone(&self.schema), kept })
    }
}

#[pyfunction]
pub fn is_tidy(starts: &Bound<PyAny>, indices: &Bound<PyAny>, shape: (usize, usize)) -> bool {
    fn check<T: Element + Copy + Into<i64>>(
        parts: [&Bound<PyAny>; 2],
        shape: (usize, usize),
    ) -> Option<bool> {
        let [starts, indices] =
            parts.map(|part| part.cast::<PyArray1<T>>().ok()?.try_readonly().ok());
        Some(Compressed::is_tidy(starts?.as_slice().ok()?, indices?.as_slice().ok()?, shape))
    }
    let parts = [starts, indices];
    check::<i32>(parts, shape).or_else(|| check::<i64>(parts, shape)).unwrap_or(false)
}

/// Shows `add` each matrix that Python yields, with the number of rows before it.
///
/// `work` is the nanoseconds that this takes for each value.
pub fn for_each_batch(
    batches: &Bound<PyAny>,
    n_jobs: Jobs,
    work: usize,
    mut add: impl FnMut(&hedgerow::Matrix, usize, &hedgerow::Threads) -> hedgerow::Result<()> + Send,
) -> PyResult<()> {
    let (py, mut first_row) = (batches.py(), 0);
    for batch in batches.try_iter()? {
        let borrowed = batch?.cast::<Matrix>()?.get().borrow(py)?;
        let matrix = borrowed.view()?;
        let work = work * (matrix.rows() + matrix.size());
        run(py, n_jobs, work, |threads| add(&matrix, first_row, threads))?;
        first_row += matrix.rows();
    }
    Ok(())
}

/// A borrowed array of any numeric type.
trait Numbers {
    fn lend(&self) -> Box<dyn Array + '_>;
}

impl<T: Element> Numbers for PyReadonlyArray2<'_, T>
where
    for<'a> numpy::ndarray::ArrayView2<'a, T>: Array,
{
    fn lend(&self) -> Box<dyn Array + '_> {
        Box::new(self.as_array())
    }
}

fn numbers<'py>(py: Python<'py>, array: &AnyArray) -> PyResult<Box<dyn Numbers + 'py>> {
    let array = array.bind(py);
    macro_rules! try_types {
        ($($type:ty),*) => {$(
            if let Ok(typed) = array.cast::<PyArray2<$type>>() {
                return Ok(Box::new(aligned(typed.try_readonly()?)?));
            }
        )*};
    }
    try_types!(f64, f32, i64, i32, i16, i8, u64, u32, u16, u8);
    Err(PyTypeError::new_err(format!("cannot read an array of {}", array.dtype())))
}

/// Reading an array that is not aligned would give garbage.
pub fn aligned<T: Element, D: numpy::ndarray::Dimension>(
    array: PyReadonlyArray<'_, T, D>,
) -> PyResult<PyReadonlyArray<'_, T, D>> {
    if array.is_aligned() {
        Ok(array)
    } else {
        Err(PyValueError::new_err("an array is not aligned"))
    }
}

type BorrowedChunk<'py> = (Box<dyn Numbers + 'py>, Option<(PyReadonlyArray1<'py, u8>, usize)>);

enum BorrowedTable<'py> {
    Array(Box<dyn Numbers + 'py>),
    Frame(Vec<Vec<BorrowedChunk<'py>>>),
    Sparse {
        by_row: bool,
        shape: (usize, usize),
        starts: PyReadonlyArray1<'py, i64>,
        entries: [Box<dyn Numbers + 'py>; 2],
        blanks: PyReadonlyArray1<'py, f64>,
    },
}

/// A [`Matrix`] for the length of one call.
pub struct Borrowed<'py> {
    table: BorrowedTable<'py>,
    schema: Arc<hedgerow::Schema>,
    kept: Option<PyReadonlyArray1<'py, u32>>,
}

impl Borrowed<'_> {
    pub fn view(&self) -> PyResult<hedgerow::Matrix<'_>> {
        let table = match &self.table {
            BorrowedTable::Array(array) => Table::Array(array.lend()),
            BorrowedTable::Frame(columns) => {
                Table::Frame(columns.iter().map(|c| chunks(c)).collect::<PyResult<_>>()?)
            }
            BorrowedTable::Sparse { by_row, shape, starts, entries: [indices, values], blanks } => {
                let (starts, blanks) = (starts.as_slice()?, blanks.as_slice()?);
                let (indices, values) = (indices.lend(), values.lend());
                let sparse = Compressed { shape: *shape, starts, indices, values, blanks };
                if *by_row { Table::SparseRows(sparse) } else { Table::SparseColumns(sparse) }
            }
        };
        let kept = self.kept.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        hedgerow::Matrix::new(table, &self.schema, kept).or_raise()
    }
}

fn chunks<'a>(column: &'a [BorrowedChunk]) -> PyResult<Vec<Chunk<'a>>> {
    let mut end = 0;
    let chunks = column.iter().map(|(values, validity)| {
        let validity = validity.as_ref().map(|(bits, at)| bits.as_slice().map(|bits| (bits, *at)));
        let (start, values) = (end, values.lend());
        end += values.shape().0;
        Ok(Chunk { start, values, validity: validity.transpose()? })
    });
    chunks.collect()
}
