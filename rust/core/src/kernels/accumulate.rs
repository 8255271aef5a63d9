//! Adding rows' gradients into histograms: the loop that most of a fit is spent in.
//!
//! Its limit is one store to the L1 cache for each row and column. So columns are taken a tile at
//! a time, as many as have their cells fit in that cache, and the loop over a tile is unrolled.

use std::ops::AddAssign;

use bytemuck::Zeroable;

use super::memory::prefetch;

const L1_BYTES: usize = 32 << 10;
const ROWS_AHEAD: usize = 16;

/// One cell for each value of a byte. The padding keeps columns off a 4 KiB stride, where they
/// would compete for the same cache sets.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
pub struct Cells<C>(pub [C; 256 + 8]);

/// A row-major matrix of bins.
#[derive(Clone, Copy)]
pub struct RowMajor<'a> {
    pub bins: &'a [u8],
    pub stride: usize,
}

/// Some rows, with the values that they add.
pub struct Batch<'a, C, F> {
    pub rows: &'a [u32],
    /// Indexed by row number.
    pub values: &'a [C],
    /// Applied to each value before it is added.
    pub round: F,
}

/// For each row and each `i`, adds the row's value to `histograms[i]` at its bin in `columns[i]`.
///
/// `columns` must ascend.
pub fn accumulate<C: Copy + AddAssign, F: Fn(C) -> C>(
    histograms: &mut [Cells<C>],
    columns: &[usize],
    matrix: RowMajor,
    batch: &Batch<C, F>,
) {
    for &row in batch.rows.iter().take(ROWS_AHEAD) {
        prefetch_row(matrix, batch.values, row);
    }
    let widest = L1_BYTES / (256 * size_of::<C>());
    let width = columns.len().div_ceil(columns.len().div_ceil(widest));
    for (histograms, columns) in histograms.chunks_mut(width).zip(columns.chunks(width)) {
        macro_rules! unrolled {
            ($($width:literal)*) => {
                match columns.len() {
                    $($width if $width <= widest => {
                        add_tile::<C, F, $width>(histograms, columns, matrix, batch)
                    })*
                    _ => unreachable!("cells are at least 8 bytes"),
                }
            };
        }
        unrolled!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
    }
}

#[inline(never)]
fn add_tile<C: Copy + AddAssign, F: Fn(C) -> C, const W: usize>(
    histograms: &mut [Cells<C>],
    columns: &[usize],
    matrix: RowMajor,
    batch: &Batch<C, F>,
) {
    let histograms: &mut [Cells<C>; W] = histograms.first_chunk_mut().expect("W histograms");
    let columns: [usize; W] = *columns.first_chunk().expect("W columns");
    let first = columns[0];
    if columns[W - 1] - first == W - 1 {
        for_each_row(matrix, batch, |start, value| {
            let bins: &[u8; W] = matrix.bins[start + first..].first_chunk().expect("a whole row");
            // Loads are scarcer than shifts, so bins are read four at a time.
            let (words, rest) = bins.as_chunks::<4>();
            for (w, &word) in words.iter().enumerate() {
                let word = u32::from_le_bytes(word);
                for i in 0..4 {
                    histograms[4 * w + i].0[usize::from((word >> (8 * i)) as u8)] += value;
                }
            }
            for (i, &bin) in rest.iter().enumerate() {
                histograms[W / 4 * 4 + i].0[usize::from(bin)] += value;
            }
        });
    } else {
        assert!(columns.iter().all(|&column| column < matrix.stride));
        for_each_row(matrix, batch, |start, value| {
            let bins = &matrix.bins[start..][..matrix.stride];
            for i in 0..W {
                histograms[i].0[usize::from(bins[columns[i]])] += value;
            }
        });
    }
}

/// Calls `add` with where each row starts in the matrix, and with its rounded value.
#[inline(always)]
fn for_each_row<C: Copy, F: Fn(C) -> C>(
    matrix: RowMajor,
    batch: &Batch<C, F>,
    mut add: impl FnMut(usize, C),
) {
    let (rows, values) = (batch.rows, batch.values);
    for (i, &row) in rows.iter().enumerate() {
        if let Some(&ahead) = rows.get(i + ROWS_AHEAD) {
            prefetch_row(matrix, values, ahead);
        }
        add(row as usize * matrix.stride, (batch.round)(values[row as usize]));
    }
}

#[inline(always)]
fn prefetch_row<C>(matrix: RowMajor, values: &[C], row: u32) {
    prefetch(matrix.bins, row as usize * matrix.stride);
    prefetch(values, row as usize);
}
