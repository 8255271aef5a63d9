//! Byte columns, stored for the histogram finder.

use super::ByteColumn;
use crate::kernels::accumulate::{MOST_COLUMNS, RowMajor};
use crate::kernels::memory::{CACHE_LINE, zeroed_matrix};
use crate::pool::Few;
use crate::{Result, Threads};

const BLOCK_ROWS: usize = 512;

/// A few byte columns, twice: by column for partitioning and by row for histograms.
pub struct BytePanel {
    pub columns: Vec<ByteColumn>,
    by_row: Vec<u8>,
}

impl BytePanel {
    /// Panels of equal width: at most so wide that a row is half a cache line, and that two
    /// sibling histograms stay in the L2 cache.
    pub fn all(columns: Vec<ByteColumn>, threads: &Threads) -> Result<Few<Self>> {
        let count = columns.len().div_ceil(MOST_COLUMNS);
        let (work, mut columns) =
            (columns.iter().map(|c| c.codes.len()).sum(), columns.into_iter());
        let groups = (1..=count).rev().map(|panels_left| {
            let width = columns.len().div_ceil(panels_left);
            columns.by_ref().take(width).collect()
        });
        threads.map(work, groups, |columns| Self::new(columns, threads))
    }

    fn new(columns: Vec<ByteColumn>, threads: &Threads) -> Result<Self> {
        let (rows, stride) = (columns[0].codes.len(), stride(columns.len()));
        let mut by_row = zeroed_matrix(rows + CACHE_LINE, stride)?;
        let skip = line_start(&by_row);
        let blocks = by_row[skip..][..rows * stride].chunks_mut(BLOCK_ROWS * stride).enumerate();
        threads.map(rows * columns.len(), blocks, |(block, by_row)| {
            for (position, column) in columns.iter().enumerate() {
                let codes = &column.codes[block * BLOCK_ROWS..];
                for (row, &code) in by_row.chunks_exact_mut(stride).zip(codes) {
                    row[position] = code;
                }
            }
            Ok(())
        })?;
        Ok(Self { columns, by_row })
    }

    pub fn by_row(&self) -> RowMajor<'_> {
        let bins = &self.by_row[line_start(&self.by_row)..];
        RowMajor { bins, stride: stride(self.columns.len()) }
    }
}

/// Rows are padded so that none straddles two cache lines.
fn stride(columns: usize) -> usize {
    columns.next_power_of_two().max(8)
}

fn line_start(bytes: &[u8]) -> usize {
    bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE
}
