//! From a borrowed table to the bins that trees are grown on.

mod bins;
mod bytes;
mod cuts;
mod matrix;
mod router;
mod rows;
mod sorted;
mod survey;
mod targets;

pub use bins::{Bins, Panel};
pub use bytes::BytePanel;
pub use cuts::{Cuts, midpoint};
pub use matrix::{Matrix, Values, order_key};
pub use router::Router;
pub use rows::{Role, RowBatch, Rows, Run};
pub use sorted::{Entry, SortedColumn};
pub use targets::Targets;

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
