//! Adding rows' gradients into a histogram, for rows that list their cells.

use std::ops::AddAssign;

use super::memory::prefetch;
use crate::data::Entry;
use crate::gradient::Pair;

/// The most cells in a row for which an even width is any quicker.
pub const MOST_EVEN_WIDTH: usize = 4;
const ROWS_AHEAD: usize = 12;

/// The cells of each row.
#[derive(Clone, Copy)]
pub struct Lists<'a> {
    /// Where each row's cells begin, and at last where they end.
    pub starts: &'a [u32],
    pub cells: &'a [u32],
    /// The number of cells in a row, if all have the same.
    pub width: Option<usize>,
}

/// Calls `add` with each cell of each row and the row's value, and adds that to `total`.
#[inline(always)]
pub fn for_each_cell<C: Copy + AddAssign>(
    Lists { starts, cells, width }: Lists,
    rows: &[u32],
    (values, round): (&[C], impl Fn(C) -> C),
    mut total: C,
    mut add: impl FnMut(usize, C),
) -> C {
    let mut add_row = |row: usize, cells: &[u32]| {
        let value = round(values[row]);
        total += value;
        for &cell in cells {
            add(cell as usize, value);
        }
    };
    macro_rules! unrolled {
        ($($width:literal)*) => {
            match width {
                $(Some($width) => {
                    let lists = cells.as_chunks::<$width>().0;
                    rows.iter().for_each(|&row| add_row(row as usize, &lists[row as usize]));
                    return total;
                })*
                _ => {}
            }
        };
    }
    unrolled!(1 2 3 4);
    for (i, &row) in rows.iter().enumerate() {
        // A row's start must have arrived before its cells can be asked for.
        if let Some(&[soon, .., later]) = rows[i..].get(ROWS_AHEAD..=2 * ROWS_AHEAD) {
            prefetch(starts, later as usize);
            prefetch(values, later as usize);
            // Even a short list often straddles two cache lines.
            prefetch(cells, starts[soon as usize] as usize);
            prefetch(cells, starts[soon as usize + 1] as usize);
        }
        let row = row as usize;
        add_row(row, &cells[starts[row] as usize..starts[row + 1] as usize]);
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
