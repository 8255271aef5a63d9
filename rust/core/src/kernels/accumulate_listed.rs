//! Adding rows' gradients into a histogram, for rows that list their cells.

use super::memory::prefetch;
use crate::gradient::Pair;

const ROWS_AHEAD: usize = 8;

/// The cells of each row.
#[derive(Clone, Copy)]
pub struct Lists<'a> {
    /// Where each row's cells begin, and at last where they end.
    pub starts: &'a [u32],
    pub cells: &'a [u32],
}

/// Calls `add` with each cell of each row and the row's rounded pair. Returns the pairs' sum.
#[inline(always)]
pub fn for_each_cell(
    Lists { starts, cells }: Lists,
    rows: &[u32],
    pairs: &[Pair],
    round: impl Fn(Pair) -> Pair,
    mut add: impl FnMut(usize, Pair),
) -> Pair {
    let mut total = Pair::ZERO;
    for (i, &row) in rows.iter().enumerate() {
        // A row's start must have arrived before its cells can be asked for.
        if let Some(&[soon, .., later]) = rows[i..].get(ROWS_AHEAD..=2 * ROWS_AHEAD) {
            prefetch(starts, later as usize);
            prefetch(pairs, later as usize);
            prefetch(cells, starts[soon as usize] as usize);
        }
        let (row, pair) = (row as usize, round(pairs[row as usize]));
        total += pair;
        for &cell in &cells[starts[row] as usize..starts[row + 1] as usize] {
            add(cell as usize, pair);
        }
    }
    total
}
