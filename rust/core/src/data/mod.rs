//! From a borrowed table to the bins that trees are grown on.

mod bins;
mod bytes;
mod cuts;
mod join;
mod matrix;
mod plan;
mod router;
mod rows;
mod sorted;
mod sparse;
mod survey;
mod table;
mod targets;

pub use bins::{Bins, Panel};
use bytemuck::Zeroable;
pub use bytes::{ByRow, BytePanel, in_panels};
pub use cuts::{Binning, Cuts, from_order_key, order_key};
pub use join::ByteColumn;
pub use matrix::Matrix;
pub use router::Router;
pub use rows::{Role, RowBatch, Rows, Run, shard_rows};
pub use sorted::SortedColumn;
pub use sparse::SparsePanel;
pub use table::{Array, Chunk, Compressed, Table};
pub use targets::{Labels, Targets};

/// One row's bin in one feature.
#[derive(Clone, Copy, Debug, Zeroable)]
pub struct Entry {
    pub row: u32,
    pub bin: u32,
}

/// Cuts a column-major matrix into blocks of rows, each a list of one slice for each column.
pub fn row_blocks<T>(
    matrix: &mut [T],
    rows: usize,
    block: usize,
) -> impl Iterator<Item = (usize, Vec<&mut [T]>)> {
    let mut columns: Vec<_> = matrix.chunks_mut(rows.max(1)).map(|c| c.chunks_mut(block)).collect();
    let starts = (0..rows).step_by(block);
    starts.map(move |start| (start, columns.iter_mut().filter_map(Iterator::next).collect()))
}
