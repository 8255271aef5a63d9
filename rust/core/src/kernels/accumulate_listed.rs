//! Adding rows' gradients into a histogram, for rows that list their cells.

use super::memory::prefetch;
use crate::data::Entry;
use crate::gradient::Pair;

const ROWS_AHEAD: usize = 12;

/// The cells of each row.
#[derive(Clone, Copy)]
pub struct Lists<'a> {
    /// Where each row's cells begin, and at last where they end.
    pub starts: &'a [u32],
    pub cells: &'a [u32],
}

/// Calls `add` with each cell of each row, and the row's pair. Returns `total` plus the rows' pairs.
#[inline(always)]
pub fn for_each_cell(
    Lists { starts, cells }: Lists,
    rows: &[u32],
    pairs: &[Pair],
    mut total: Pair,
    mut add: impl FnMut(usize, Pair),
) -> Pair {
    for (i, &row) in rows.iter().enumerate() {
        // A row's start must have arrived before its cells can be asked for.
        if let Some(&[soon, .., later]) = rows[i..].get(ROWS_AHEAD..=2 * ROWS_AHEAD) {
            prefetch(starts, later as usize);
            prefetch(pairs, later as usize);
            prefetch(cells, starts[soon as usize] as usize);
        }
        let (row, pair) = (row as usize, pairs[row as usize]);
        total += pair;
        for &cell in &cells[starts[row] as usize..starts[row + 1] as usize] {
            add(cell as usize, pair);
        }
    }
    total
}

/// Adds each entry's row to its bin.
pub fn add_entries(entries: &[Entry], pairs: &[Pair], bins: &mut [Pair]) {
    if let ([_, _], Some(first)) = (&*bins, entries.first()) {
        // One bin is not listed, so all are in the other. Registers spare the wait on memory.
        let mut sums = [Pair::ZERO; 4];
        let (groups, rest) = entries.as_chunks::<4>();
        for group in groups {
            sums = std::array::from_fn(|i| sums[i] + pairs[group[i].row as usize]);
        }
        rest.iter().for_each(|entry| sums[0] += pairs[entry.row as usize]);
        bins[first.bin as usize] += (sums[0] + sums[1]) + (sums[2] + sums[3]);
        return;
    }
    for entry in entries {
        bins[entry.bin as usize] += pairs[entry.row as usize];
    }
}
