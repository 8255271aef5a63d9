//! Features whose bins fit in a byte, stored for the histogram finder.

use super::router::BinColumn;
use super::{Cuts, Matrix, row_blocks};
use crate::kernels::accumulate::{MOST_COLUMNS, RowMajor};
use crate::kernels::memory::{CACHE_LINE, zeroed, zeroed_matrix};
use crate::kernels::search::SearchTable;
use crate::{Result, Threads};

const BLOCK_ROWS: usize = 256;

/// The bins of a few features, twice: by row for histograms and by column for partitioning.
pub struct BytePanel {
    /// The feature in each column, ascending.
    pub features: Vec<usize>,
    rows: usize,
    by_column: Vec<u8>,
    by_row: Vec<u8>,
}

impl BytePanel {
    /// The most features in a panel: so many that a row is half a cache line, and so few that
    /// two sibling histograms stay in the L2 cache.
    pub const WIDTH: usize = MOST_COLUMNS;

    pub fn new(
        matrix: &Matrix,
        features: &[usize],
        cuts: &[Cuts],
        threads: &Threads,
    ) -> Result<Self> {
        let (rows, stride) = (matrix.rows(), stride(features.len()));
        let tables: Vec<_> = features.iter().map(|&f| SearchTable::new(&cuts[f].edges)).collect();
        let mut by_column = zeroed(rows * features.len() + (1 << 16))?;
        let mut by_row = zeroed_matrix(rows + CACHE_LINE, stride)?;
        let skip = line_start(&by_row);
        let blocks = row_blocks(&mut by_column[..rows * features.len()], rows, BLOCK_ROWS)
            .zip(by_row[skip..].chunks_mut(BLOCK_ROWS * stride));
        threads.map(4 * rows * features.len(), blocks, |((start, columns), by_row)| {
            let values = &mut [0.0; BLOCK_ROWS][..columns[0].len()];
            for (column, bins) in columns.into_iter().enumerate() {
                matrix.read(features[column], start, values);
                tables[column].count_at_most(values, bins);
                for (row, &bin) in by_row.chunks_exact_mut(stride).zip(&*bins) {
                    row[column] = bin;
                }
            }
            Ok(())
        })?;
        Ok(Self { features: features.to_vec(), rows, by_column, by_row })
    }

    pub(super) fn column(&self, column: usize) -> BinColumn<'_> {
        BinColumn::Bytes(&self.by_column[column * self.rows..])
    }

    pub fn by_row(&self) -> RowMajor<'_> {
        let bins = &self.by_row[line_start(&self.by_row)..];
        RowMajor { bins, stride: stride(self.features.len()) }
    }
}

/// Rows are padded so that none straddles two cache lines.
fn stride(columns: usize) -> usize {
    columns.next_power_of_two().max(8)
}

fn line_start(bytes: &[u8]) -> usize {
    bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE
}
