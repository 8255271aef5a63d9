//! Adding rows' gradients into histograms: the loop that most of a fit is spent in.
//!
//! Its limit is one store to the L1 cache for each row and column. So columns are taken a tile at
//! a time, as many as have their cells fit in that cache, and the loop over a tile is unrolled.
//!
//! A node's rows are scattered, and fetching one from memory takes about as long as adding it. So
//! the two overlap: rows are copied into a stage, and while the tiles run over one stage, they
//! fill the next at an even pace.

use std::ops::{AddAssign, Range};

use bytemuck::Zeroable;

use smallvec::SmallVec;

use super::memory::prefetch;

/// The most columns in a matrix.
pub const MOST_COLUMNS: usize = 32;
/// The room that [`accumulate`] needs for its two stages.
pub const STAGING_ROWS: usize = 2 * STAGE_ROWS;

const STAGE_ROWS: usize = 1024;
/// Nothing overlaps the filling of the first stage, so it is short, and later ones double.
const FIRST_STAGE_ROWS: usize = 256;
const ROWS_AHEAD: usize = 24;
const BYTES_AHEAD: usize = 2048;
/// Leaves a third of a 32 KiB cache to the rows that stream through it.
const TILE_BYTES: usize = 20 << 10;
/// A tile may be this large if it is the only one.
const SOLE_TILE_BYTES: usize = 24 << 10;

/// One cell for each value of a byte. The padding keeps columns off a 4 KiB stride, where they
/// would compete for the same cache sets.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
pub struct Cells<C>(pub [C; 256 + 8]);

/// A row-major matrix of bins, whose stride is 8, 16 or 32, with [`MOST_COLUMNS`] bytes to spare.
#[derive(Clone, Copy)]
pub struct RowMajor<'a> {
    pub bins: &'a [u8],
    pub stride: usize,
}

/// A copy of one row.
#[derive(Clone, Copy, Zeroable)]
pub struct Staged<C> {
    value: C,
    bins: [u8; MOST_COLUMNS],
}

/// Some rows of a matrix, with the values that they add.
#[derive(Clone, Copy)]
pub struct Batch<'a, C, F> {
    pub matrix: RowMajor<'a>,
    pub rows: &'a [u32],
    /// Indexed by row number.
    pub values: &'a [C],
    /// Applied to each value before it is added.
    pub round: F,
}

impl<C: Copy, F: Fn(C) -> C> Batch<'_, C, F> {
    /// Copies the row at `position`, and starts fetching a later one.
    #[inline(always)]
    fn stage(&self, position: usize, staged: &mut Staged<C>) {
        let RowMajor { bins, stride } = self.matrix;
        if let Some(&ahead) = self.rows.get(position + ROWS_AHEAD) {
            self.prefetch(ahead as usize);
        }
        let row = self.rows[position] as usize;
        staged.value = (self.round)(self.values[row]);
        match stride {
            32 => staged.bins = bins.as_chunks().0[row],
            16 => staged.bins[..16].copy_from_slice(&bins.as_chunks::<16>().0[row]),
            _ => staged.bins[..8].copy_from_slice(&bins.as_chunks::<8>().0[row]),
        }
    }

    #[inline(always)]
    fn prefetch(&self, row: usize) {
        prefetch(self.matrix.bins, row * self.matrix.stride);
        prefetch(self.values, row);
    }
}

/// The rows that a tile is run over.
enum Feed<'a, C> {
    /// Consecutive rows, which the processor fetches well by itself.
    Consecutive(Range<usize>),
    /// A stage, and part of the next, to be filled with the rows from position `start` on.
    Staged { rows: &'a [Staged<C>], slots: &'a mut [Staged<C>], start: usize },
}

/// For each row and each `i`, adds the row's value to `histograms[i]` at its bin in column `i`.
///
/// The rows must ascend, and `staging` must have [`STAGING_ROWS`] entries.
pub fn accumulate<C: Copy + AddAssign, F: Fn(C) -> C + Copy>(
    histograms: &mut [Cells<C>],
    batch: &Batch<C, F>,
    staging: &mut [Staged<C>],
) {
    let columns = histograms.len();
    let count = if columns <= widest::<C>(SOLE_TILE_BYTES) {
        1
    } else {
        columns.div_ceil(widest::<C>(TILE_BYTES))
    };
    let width = columns.div_ceil(count);
    let mut tiles: SmallVec<[_; 8]> =
        histograms.chunks_mut(width).zip((0..).step_by(width)).collect();

    if let &[first, .., last] = batch.rows
        && (last - first) as usize + 1 == batch.rows.len()
    {
        for block in batch.rows.chunks(STAGE_ROWS) {
            let rows = block[0] as usize..block[0] as usize + block.len();
            tiles.iter_mut().for_each(|(cells, first)| {
                add_tile(cells, *first, batch, Feed::Consecutive(rows.clone()));
            });
        }
        return;
    }

    let (mut current, mut next) = staging.split_at_mut(STAGE_ROWS);
    let mut len = batch.rows.len().min(FIRST_STAGE_ROWS);
    batch.rows.iter().take(ROWS_AHEAD).for_each(|&row| batch.prefetch(row as usize));
    current[..len].iter_mut().enumerate().for_each(|(position, slot)| batch.stage(position, slot));
    let mut start = len;
    while len > 0 {
        let next_len = (batch.rows.len() - start).min(2 * len).min(STAGE_ROWS);
        let mut shares = next[..next_len].chunks_mut(next_len.div_ceil(tiles.len()).max(1));
        for (cells, first) in &mut tiles {
            let slots = shares.next().unwrap_or_default();
            let end = start + slots.len();
            add_tile(cells, *first, batch, Feed::Staged { rows: &current[..len], slots, start });
            start = end;
        }
        (current, next, len) = (next, current, next_len);
    }
}

/// The most columns whose cells fit in so many bytes.
const fn widest<C>(bytes: usize) -> usize {
    bytes / (256 * size_of::<C>())
}

fn add_tile<C: Copy + AddAssign, F: Fn(C) -> C + Copy>(
    histograms: &mut [Cells<C>],
    first: usize,
    batch: &Batch<C, F>,
    feed: Feed<C>,
) {
    macro_rules! unrolled {
        ($($width:literal)*) => {
            match histograms.len() {
                $($width if $width <= widest::<C>(SOLE_TILE_BYTES) => {
                    add_unrolled::<C, F, $width>(histograms, first, *batch, feed)
                })*
                _ => unreachable!("cells are at least 8 bytes"),
            }
        };
    }
    unrolled!(1 2 3 4 5 6 7 8 9 10 11 12);
}

#[inline(never)]
fn add_unrolled<C: Copy + AddAssign, F: Fn(C) -> C, const W: usize>(
    histograms: &mut [Cells<C>],
    first: usize,
    batch: Batch<C, F>,
    feed: Feed<C>,
) {
    let histograms: &mut [Cells<C>; W] = histograms.first_chunk_mut().expect("W histograms");
    assert!(first <= MOST_COLUMNS - W);
    for_each_row(
        batch,
        feed,
        #[inline(always)]
        |bins, value| {
            // Loads are scarcer than shifts, so bins are read four at a time.
            let (words, rest) = bins[first..first + W].as_chunks::<4>();
            for (w, &word) in words.iter().enumerate() {
                let word = u32::from_le_bytes(word);
                for i in 0..4 {
                    histograms[4 * w + i].0[usize::from((word >> (8 * i)) as u8)] += value;
                }
            }
            for (i, &bin) in rest.iter().enumerate() {
                histograms[W / 4 * 4 + i].0[usize::from(bin)] += value;
            }
        },
    );
}

#[inline(always)]
fn for_each_row<C: Copy, F: Fn(C) -> C>(
    batch: Batch<C, F>,
    feed: Feed<C>,
    mut add: impl FnMut(&[u8; MOST_COLUMNS], C),
) {
    match feed {
        Feed::Consecutive(rows) => {
            let RowMajor { bins, stride } = batch.matrix;
            let mut bins = &bins[rows.start * stride..];
            for &value in &batch.values[rows] {
                prefetch(bins, BYTES_AHEAD);
                add(bins.first_chunk().expect("the matrix is padded"), (batch.round)(value));
                bins = &bins[stride.min(MOST_COLUMNS)..];
            }
        }
        Feed::Staged { rows, slots, start } => {
            let pace = (rows.len() / slots.len().max(1)).max(1);
            let (mut slots, mut wait) = (slots.iter_mut().zip(start..), pace);
            for row in rows {
                add(&row.bins, row.value);
                wait -= 1;
                if wait == 0 {
                    wait = pace;
                    if let Some((slot, position)) = slots.next() {
                        batch.stage(position, slot);
                    }
                }
            }
            slots.for_each(|(slot, position)| batch.stage(position, slot));
        }
    }
}
