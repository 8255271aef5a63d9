//! Byte columns, stored for the histogram finder.

use std::ops::DerefMut;

use super::ByteColumn;
use crate::kernels::accumulate::{MOST_COLUMNS, RowMajor};
use crate::kernels::memory::CACHE_LINE;
use crate::kernels::store::{Buffer, Store};
use crate::kernels::transpose::transpose;
use crate::pool::Few;
use crate::{Result, Threads};

const BLOCK_ROWS: usize = 1 << 13;
/// Saving less than this is not worth slower partitioning.
const LEAST_LEAN_BYTES: usize = if cfg!(test) { 1 } else { 1 << 28 };

/// A few byte columns, twice: by column for partitioning and by row for histograms.
pub struct BytePanel {
    pub columns: Vec<ByteColumn>,
    pub by_row: ByRow<Buffer<u8>>,
}

impl BytePanel {
    pub fn all(columns: Vec<ByteColumn>, store: &Store, threads: &Threads) -> Result<Few<Self>> {
        let work = columns.iter().map(|column| column.codes.len()).sum();
        let is_lean = matches!(store, Store::LeanMemory) && work >= LEAST_LEAN_BYTES;
        threads.map(work, in_panels(columns), |mut columns| {
            let by_row = ByRow::new(columns.iter(), |len| store.zeroed(len), threads)?;
            if is_lean {
                columns.iter_mut().for_each(|column| column.codes = Buffer::default());
            }
            Ok(Self { columns, by_row })
        })
    }

    /// Whether the columns still have their own codes.
    pub fn has_columns(&self) -> bool {
        !self.columns[0].codes.is_empty()
    }
}

/// Groups columns into panels of equal width: at most so wide that a row is half a cache line, and
/// that two sibling histograms stay in the L2 cache.
pub fn in_panels<T>(columns: Vec<T>) -> impl Iterator<Item = Vec<T>> {
    let (count, mut columns) = (columns.len().div_ceil(MOST_COLUMNS), columns.into_iter());
    (1..=count).rev().map(move |panels_left| {
        let width = columns.len().div_ceil(panels_left);
        columns.by_ref().take(width).collect()
    })
}

/// A row-major copy of some columns, padded so that no row straddles two cache lines.
pub struct ByRow<B> {
    bytes: B,
    stride: usize,
}

impl<B: DerefMut<Target = [u8]>> ByRow<B> {
    /// Copies the columns into what `allocate` gives.
    pub fn new<'c>(
        columns: impl Iterator<Item = &'c ByteColumn>,
        allocate: impl FnOnce(usize) -> Result<B>,
        threads: &Threads,
    ) -> Result<Self> {
        let columns: Vec<_> = columns.map(|column| &column.codes[..]).collect();
        let (rows, stride) = (columns[0].len(), columns.len().next_power_of_two().max(8));
        let mut bytes = allocate((rows + CACHE_LINE) * stride)?;
        let skip = line_start(&bytes);
        let blocks = bytes[skip..][..rows * stride].chunks_mut(BLOCK_ROWS * stride).enumerate();
        threads.map(rows * stride / 8, blocks, |(block, by_row)| {
            transpose(&columns, block * BLOCK_ROWS, stride, by_row);
            Ok(())
        })?;
        Ok(Self { bytes, stride })
    }

    pub fn view(&self) -> RowMajor<'_> {
        RowMajor { bins: &self.bytes[line_start(&self.bytes)..], stride: self.stride }
    }
}

fn line_start(bytes: &[u8]) -> usize {
    bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE
}
