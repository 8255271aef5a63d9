//! A table as a schema reads it.

use super::table::{BLOCK_ROWS, Table, read_chunks};
use crate::error::ensure;
use crate::kernels::vectorized;
use crate::pool::Few;
use crate::{ColumnKind, Error, Result, Schema, Threads};

/// Features that are scanned together, since in a row-major table they share cache lines.
const NEIGHBOURS: usize = 16;
const MOST_CODES: f64 = (1 << 24) as f64;

/// The rows of a table that are in use, with values rounded and marked missing as a schema says.
pub struct Matrix<'a> {
    table: Table<'a>,
    pub(crate) schema: &'a Schema,
    kept: Option<&'a [u32]>,
    rows: usize,
}

impl<'a> Matrix<'a> {
    /// The rows of `table` that are numbered in `kept`, which must ascend, or all of them.
    pub fn new(table: Table<'a>, schema: &'a Schema, kept: Option<&'a [u32]>) -> Result<Self> {
        let (rows, found) = match &table {
            Table::Array(array) => array.shape(),
            Table::Frame(columns) => {
                let rows = |chunks: &Vec<_>| chunks.last().map_or(0, super::Chunk::end);
                let first = columns.first().map_or(0, rows);
                ensure!(columns.iter().all(|c| rows(c) == first), "X's columns differ in length");
                (first, columns.len())
            }
            Table::SparseColumns(sparse) | Table::SparseRows(sparse) => {
                ensure!(kept.is_none(), "the rows of a sparse matrix cannot be chosen");
                sparse.shape
            }
        };
        let expected = schema.columns.len();
        ensure!(found == expected, "X has {found} features, but the model is expecting {expected}");
        Ok(Self { table, schema, kept, rows: kept.map_or(rows, <[u32]>::len) })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of values that are stored.
    pub fn size(&self) -> usize {
        match &self.table {
            Table::SparseColumns(sparse) | Table::SparseRows(sparse) => sparse.values.shape().0,
            _ => self.rows * self.schema.columns.len(),
        }
    }

    pub(crate) fn table(&self) -> &Table<'a> {
        &self.table
    }

    /// What a feature's entries that are not stored mean; `None` if the table is not sparse.
    pub(crate) fn blank(&self, feature: usize) -> Option<f64> {
        let (Table::SparseColumns(sparse) | Table::SparseRows(sparse)) = &self.table else {
            return None;
        };
        Some(self.schema.reading(feature).apply(sparse.blanks[feature]))
    }

    /// What a feature's zeros mean.
    pub(super) fn zero(&self, feature: usize) -> f64 {
        self.blank(feature).unwrap_or_else(|| self.schema.reading(feature).apply(0.0))
    }

    /// Fills `out` with a feature's values from row `start` on. Not for sparse tables.
    pub(crate) fn read(&self, feature: usize, start: usize, out: &mut [f64]) {
        let read = |start: usize, out: &mut [f64]| match &self.table {
            Table::Array(array) => array.read(feature, start, out),
            Table::Frame(columns) => read_chunks(&columns[feature], start, out),
            _ => unreachable!("sparse tables are read by their entries"),
        };
        if let Some(kept) = self.kept {
            let mut done = 0;
            for stretch in kept[start..][..out.len()].chunk_by(|a, b| a + 1 == *b) {
                read(stretch[0] as usize, &mut out[done..][..stretch.len()]);
                done += stretch.len();
            }
        } else {
            read(start, out);
        }
        self.schema.reading(feature).apply_to(out);
    }

    /// The number of a feature's levels, if it is split by sets of them. Codes are counted here.
    pub(super) fn levels(&self, feature: usize, threads: &Threads) -> Result<Option<usize>> {
        if self.schema.columns[feature].kind != ColumnKind::Code {
            return Ok(self.schema.levels(feature));
        }
        let mut greatest = 0.0f64;
        self.scan(&[(feature, self.zero(feature))], threads, |_, _, values| {
            for &code in values.iter().filter(|value| !value.is_nan()) {
                ensure!(
                    (0.0..MOST_CODES).contains(&code),
                    "feature {feature} holds {code}, which is not a code"
                );
                greatest = greatest.max(code);
            }
            Ok(())
        })?;
        Ok(Some(greatest as usize + 1))
    }

    /// Runs `task` on groups of `items`, which are one for each of some features.
    pub(super) fn map_groups<T: Send, R: Send>(
        &self,
        items: &mut [T],
        threads: &Threads,
        task: impl Fn(&mut [T]) -> Result<R> + Sync,
    ) -> Result<Few<R>> {
        let groups = items.len().div_ceil(NEIGHBOURS).next_multiple_of(threads.limit()).max(1);
        threads.map(5 * self.size(), items.chunks_mut(items.len().div_ceil(groups).max(1)), task)
    }

    /// Counts this batch's rows among those `done`, of so many. Returns the number of its first.
    pub(crate) fn follow(&self, done: &mut usize, rows: usize) -> Result<usize> {
        ensure!(*done + self.rows <= rows, "the batches have more than {rows} rows");
        Ok(std::mem::replace(done, *done + self.rows))
    }

    /// Shows `visit` all the values of each `(feature, skipped)` that are not `skipped`, with their
    /// rows and the feature's position in the list. In a sparse table, skip the blank.
    ///
    /// So whatever `visit` does costs only as much as there are unusual values, in any container.
    pub(super) fn scan(
        &self,
        features: &[(usize, f64)],
        threads: &Threads,
        mut visit: impl FnMut(usize, &[u32], &[f64]) -> Result<()>,
    ) -> Result<()> {
        let (mut rows, mut blocks) = ([0; BLOCK_ROWS], [[0.0; BLOCK_ROWS]; 2]);
        let mut sift = |position: usize, rows: &mut [u32], values: &mut [f64]| {
            let len = drop_value(features[position].1, rows, values);
            threads.check().and_then(|()| visit(position, &rows[..len], &values[..len]))
        };
        match &self.table {
            Table::SparseRows(_) => Err(Error::Invalid("training needs sparse columns".into())),
            Table::SparseColumns(sparse) => (0..features.len()).try_for_each(|position| {
                let (feature, mut result) = (features[position].0, Ok(()));
                sparse.for_each_block(feature..feature + 1, &mut blocks, |indices, values| {
                    rows.iter_mut().zip(indices).for_each(|(row, &index)| *row = index as u32);
                    self.schema.reading(feature).apply_to(values);
                    if result.is_ok() {
                        result = sift(position, &mut rows, values);
                    }
                });
                result
            }),
            _ => (0..self.rows).step_by(BLOCK_ROWS).try_for_each(|start| {
                let values = &mut blocks[0][..BLOCK_ROWS.min(self.rows - start)];
                (0..features.len()).try_for_each(|position| {
                    self.read(features[position].0, start, values);
                    rows = std::array::from_fn(|i| (start + i) as u32);
                    sift(position, &mut rows, values)
                })
            }),
        }
    }
}

/// Moves the values that are not `dropped` to the front, with their rows, and counts them.
fn drop_value(dropped: f64, rows: &mut [u32], values: &mut [f64]) -> usize {
    let is_kept = move |value: f64| (value != dropped) & !(value.is_nan() & dropped.is_nan());
    let count = vectorized!(values.iter().filter(|&&value| is_kept(value)).count());
    if 0 < count && count < values.len() {
        let mut kept = 0;
        for i in 0..values.len() {
            let value = values[i];
            (rows[kept], values[kept]) = (rows[i], value);
            kept += usize::from(is_kept(value));
        }
    }
    count
}
