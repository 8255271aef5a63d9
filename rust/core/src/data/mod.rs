//! From a borrowed table to the bins that trees are grown on.

mod batches;
mod binner;
mod bins;
mod bytes;
mod cuts;
mod finds;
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

use std::ops::Range;

pub use batches::Census;
pub use binner::Binner;
pub use bins::{Bins, Panel};
use bytemuck::{Pod, Zeroable};
pub use bytes::{ByRow, BytePanel, in_panels};
pub use cuts::{Binning, Cuts, from_order_key, order_key};
pub use join::ByteColumn;
pub use matrix::Matrix;
pub use plan::Cutting;
pub use router::Router;
pub use rows::{Role, RowBatch, Rows, Run, shard_rows};
pub use sorted::SortedColumn;
pub use sparse::{Numbering, SparsePanel};
pub use table::{Array, Chunk, Compressed, Table};
pub use targets::{Labels, Targets};

/// One row's bin in one feature.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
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
    blocks_of_rows(matrix, rows, 0..rows, block)
}

/// The same for some of the rows, which are then counted from the first of those.
pub fn blocks_of_rows<T>(
    matrix: &mut [T],
    rows: usize,
    wanted: Range<usize>,
    block: usize,
) -> impl Iterator<Item = (usize, Vec<&mut [T]>)> {
    let columns = matrix.chunks_mut(rows.max(1)).map(|c| c[wanted.clone()].chunks_mut(block));
    let (mut columns, starts) = (columns.collect::<Vec<_>>(), (0..wanted.len()).step_by(block));
    starts.map(move |start| (start, columns.iter_mut().filter_map(Iterator::next).collect()))
}
