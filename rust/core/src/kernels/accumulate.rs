//! Adding rows' gradients into histograms: the loop that most of a fit is spent in.
//!
//! Its limit is one store to the L1 cache for each row and column. So columns are taken a tile at
//! a time, as many as have their cells fit in that cache, and the loop over a tile is unrolled.
//!
//! A node's rows are scattered, and fetching one from memory takes about as long as adding it. So
//! the two overlap: rows are copied into a stage, and while the tiles run over one stage, they
//! fill the next at an even pace.

use std::ops::AddAssign;

use bytemuck::Zeroable;

use super::memory::prefetch;

/// The most columns in a matrix.
pub const MOST_COLUMNS: usize = 32;
/// The room that [`accumulate`] needs for its two stages.
pub const STAGING_ROWS: usize = 2 * STAGE_ROWS;

const STAGE_ROWS: usize = 1024;
/// Nothing overlaps the filling of the first stage, so it is short, and later ones double.
const FIRST_STAGE_ROWS: usize = 256;
const ROWS_AHEAD: usize = 24;
/// Leaves a third of a 32 KiB cache to the rows that stream through it.
const TILE_BYTES: usize = 20 << 10;
/// A tile may be this large if it is the only one.
const SOLE_TILE_BYTES: usize = 24 << 10;

/// One cell for each value of a byte. The padding keeps columns off a 4 KiB stride, where they
/// would compete for the same cache sets.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
pub struct Cells<C>(pub [C; 256 + 8]);

/// A row-major matrix of bins, whose stride is 8, 16 or 32.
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

/// Part of a stage, to be filled with the rows from `start` on, one for every `pace` rows added.
struct Refill<'a, C> {
    slots: &'a mut [Staged<C>],
    start: usize,
    pace: usize,
}

/// For each row and each `i`, adds the row's value to `histograms[i]` at its bin in `columns[i]`.
///
/// `columns` must ascend, and `staging` must have [`STAGING_ROWS`] entries.
pub fn accumulate<C: Copy + AddAssign, F: Fn(C) -> C + Copy>(
    histograms: &mut [Cells<C>],
    columns: &[usize],
    batch: &Batch<C, F>,
    staging: &mut [Staged<C>],
) {
    let [usual, widest] = [TILE_BYTES, SOLE_TILE_BYTES].map(|bytes| bytes / (256 * size_of::<C>()));
    let tiles = if columns.len() <= widest { 1 } else { columns.len().div_ceil(usual) };
    let width = columns.len().div_ceil(tiles);
    let (mut current, mut next) = staging.split_at_mut(STAGE_ROWS);

    let mut len = batch.rows.len().min(FIRST_STAGE_ROWS);
    batch.rows.iter().take(ROWS_AHEAD).for_each(|&row| batch.prefetch(row as usize));
    current[..len].iter_mut().enumerate().for_each(|(position, slot)| batch.stage(position, slot));
    let mut start = len;
    while len > 0 {
        let next_len = (batch.rows.len() - start).min(2 * len).min(STAGE_ROWS);
        let mut shares = next[..next_len].chunks_mut(next_len.div_ceil(tiles).max(1));
        for (histograms, columns) in histograms.chunks_mut(width).zip(columns.chunks(width)) {
            let slots = shares.next().unwrap_or_default();
            let refill = Refill { pace: (len / slots.len().max(1)).max(1), start, slots };
            start += refill.slots.len();
            macro_rules! unrolled {
                ($($width:literal)*) => {
                    match columns.len() {
                        $($width if $width <= widest => {
                            add_tile::<C, F, $width>(histograms, columns, &current[..len], batch, refill)
                        })*
                        _ => unreachable!("cells are at least 8 bytes"),
                    }
                };
            }
            unrolled!(1 2 3 4 5 6 7 8 9 10 11 12);
        }
        (current, next, len) = (next, current, next_len);
    }
}

#[inline(never)]
fn add_tile<C: Copy + AddAssign, F: Fn(C) -> C + Copy, const W: usize>(
    histograms: &mut [Cells<C>],
    columns: &[usize],
    rows: &[Staged<C>],
    batch: &Batch<C, F>,
    refill: Refill<C>,
) {
    let histograms: &mut [Cells<C>; W] = histograms.first_chunk_mut().expect("W histograms");
    let columns: [usize; W] = *columns.first_chunk().expect("W columns");
    assert!(columns.iter().all(|&column| column < MOST_COLUMNS));
    let first = columns[0];
    if first <= MOST_COLUMNS - W && columns[W - 1] == first + W - 1 {
        add_and_refill(
            rows,
            *batch,
            refill,
            #[inline(always)]
            |row| {
                // Loads are scarcer than shifts, so bins are read four at a time.
                let (value, (words, rest)) =
                    (row.value, row.bins[first..first + W].as_chunks::<4>());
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
    } else {
        add_and_refill(
            rows,
            *batch,
            refill,
            #[inline(always)]
            |row| {
                let value = row.value;
                for i in 0..W {
                    histograms[i].0[usize::from(row.bins[columns[i] % MOST_COLUMNS])] += value;
                }
            },
        );
    }
}

#[inline(always)]
fn add_and_refill<C: Copy, F: Fn(C) -> C>(
    rows: &[Staged<C>],
    batch: Batch<C, F>,
    Refill { slots, start, pace }: Refill<C>,
    mut add: impl FnMut(&Staged<C>),
) {
    let mut slots = slots.iter_mut().zip(start..);
    let mut wait = pace;
    for row in rows {
        add(row);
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
