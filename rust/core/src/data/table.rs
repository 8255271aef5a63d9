//! The forms in which a caller can lend a table. None of them is copied.

use std::ops::Range;

use ndarray::{ArrayView2, Axis, Zip};
use num_traits::AsPrimitive;

use crate::kernels::memory::{CACHE_LINE, prefetch};

/// A two-dimensional array of numbers of any type, in any layout.
pub trait Array: Sync {
    /// Rows and columns.
    fn shape(&self) -> (usize, usize);

    /// Fills `out` with one column's values from row `start` on.
    fn read(&self, column: usize, start: usize, out: &mut [f64]);
}

impl<T: AsPrimitive<f64> + Sync> Array for ArrayView2<'_, T> {
    fn shape(&self) -> (usize, usize) {
        self.dim()
    }

    fn read(&self, column: usize, start: usize, out: &mut [f64]) {
        let values = self.column(column).split_at(Axis(0), start).1.split_at(Axis(0), out.len()).0;
        let (step, per_line) = (values.stride_of(Axis(0)), CACHE_LINE / size_of::<T>());
        if step < per_line as isize || !column.is_multiple_of(per_line) {
            return Zip::from(out).and(values).for_each(|out, value| *out = value.as_());
        }
        // In a row-major table, one column of each cache line asks for the next block's.
        let ahead = out.len() * step as usize;
        Zip::from(out).and(values).for_each(|out, value| {
            prefetch(std::slice::from_ref(value), ahead);
            *out = value.as_();
        });
    }
}

/// Consecutive rows of one column of a frame.
pub struct Chunk<'a> {
    /// The number of its first row in the table.
    pub start: usize,
    /// One column.
    pub values: Box<dyn Array + 'a>,
    /// As in Arrow: a bitmap of the rows that are not null, and the first row's place in it.
    pub validity: Option<(&'a [u8], usize)>,
}

/// The stored entries of a sparse matrix, by column or by row.
pub struct Compressed<'a> {
    /// Rows and columns.
    pub shape: (usize, usize),
    /// Where each column's entries, or each row's, begin; and at last where they end.
    pub starts: &'a [i64],
    /// One column: each entry's row, ascending, or each entry's column.
    pub indices: Box<dyn Array + 'a>,
    /// One column: each entry's value.
    pub values: Box<dyn Array + 'a>,
    /// For each column, the value of the entries that are not stored.
    pub blanks: &'a [f64],
}

/// Feature values. NaN is missing, and a category is the position of its level.
pub enum Table<'a> {
    /// A column for each feature.
    Array(Box<dyn Array + 'a>),
    /// For each feature, its chunks in order.
    Frame(Vec<Vec<Chunk<'a>>>),
    /// Compressed sparse columns, which can be trained on.
    SparseColumns(Compressed<'a>),
    /// Compressed sparse rows, which can be scored.
    SparseRows(Compressed<'a>),
}

impl Chunk<'_> {
    pub(super) fn end(&self) -> usize {
        self.start + self.values.shape().0
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        let skip = start - self.start;
        self.values.read(0, skip, out);
        if let Some((bitmap, first)) = self.validity {
            for (value, bit) in out.iter_mut().zip(first + skip..) {
                *value = if bitmap[bit / 8] >> (bit % 8) & 1 == 1 { *value } else { f64::NAN };
            }
        }
    }
}

/// Fills `out` with a frame column's values from row `start` on.
pub(super) fn read_chunks(chunks: &[Chunk], mut start: usize, mut out: &mut [f64]) {
    for chunk in &chunks[chunks.partition_point(|chunk| chunk.end() <= start)..] {
        let (now, later) = out.split_at_mut(out.len().min(chunk.end() - start));
        chunk.read(start, now);
        if later.is_empty() {
            break;
        }
        (start, out) = (chunk.end(), later);
    }
}

impl Compressed<'_> {
    /// Whether these make so many lines of such a length, and each line's indices ascend.
    pub fn is_tidy<T: Copy + Into<i64>>(
        starts: &[T],
        indices: &[T],
        (lines, length): (usize, usize),
    ) -> bool {
        let place = |&start: &T| start.into() as usize;
        let is_in_order = |line: &[T]| {
            line.windows(2).fold(true, |all, two| all & (two[0].into() < two[1].into()))
                && [line.first(), line.last()].into_iter().flatten().all(|end| place(end) < length)
        };
        starts.len() == lines + 1
            && [0, lines].map(|line| place(&starts[line])) == [0, indices.len()]
            && starts
                .windows(2)
                .all(|ends| indices.get(place(&ends[0])..place(&ends[1])).is_some_and(is_in_order))
    }

    /// Calls `visit` with the indices and values of some columns, or rows, a block at a time.
    pub(crate) fn for_each_block(
        &self,
        lines: Range<usize>,
        [indices, values]: &mut [Block; 2],
        mut visit: impl FnMut(&[f64], &mut [f64]),
    ) {
        let (start, end) = (self.starts[lines.start] as usize, self.starts[lines.end] as usize);
        for start in (start..end).step_by(BLOCK_ROWS) {
            let len = BLOCK_ROWS.min(end - start);
            self.indices.read(0, start, &mut indices[..len]);
            self.values.read(0, start, &mut values[..len]);
            visit(&indices[..len], &mut values[..len]);
        }
    }
}

/// Values are read this many at a time.
pub const BLOCK_ROWS: usize = 256;
pub type Block = [f64; BLOCK_ROWS];
