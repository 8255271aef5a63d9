//! The sparse finder: a histogram of only the cells that a node's rows are in.
//!
//! Building one costs as much as the node has listed values, and searching it as much as it has
//! occupied cells, however many features and bins there are.

use std::mem::replace;

use super::candidates::{ByBin, Sums};
use super::search::{Query, Source, best_split};
use super::{Context, Split};
use crate::Result;
use crate::data::{Role, Rows, SparsePanel};
use crate::gradient::{Grid, Packed, Pair};
use crate::kernels::accumulate_listed::for_each_cell;
use crate::kernels::memory::collect;
use crate::kernels::search::gallop;

/// Emptied cells are dropped once they are one in this many.
const CELLS_PER_EMPTY: usize = 8;

pub struct SparseHistogram<'a> {
    panel: &'a SparsePanel,
    /// Ascending.
    cells: Vec<u32>,
    sums: Vec<Pair>,
    empty_cells: usize,
    total: Pair,
}

impl<'a> SparseHistogram<'a> {
    pub fn new(panel: &'a SparsePanel, rows: &Rows, context: &Context) -> Result<Self> {
        let count = panel.cell_count();
        let mut dense = context.spares.sparse_cells.borrow(count)?;
        let dense = &mut dense[..count];
        // With more entries than cells, looking at every cell is cheaper than noting which are hit.
        if panel.entries_in(rows.count()) >= count {
            let total = add_rows(panel, rows, context, |cell, pair| dense[cell] += pair)?;
            return Self::take(panel, dense, collect(count, 0..count as u32)?, total);
        }
        let mut touched = context.spares.touched_cells.borrow(count.div_ceil(64))?;
        let touched = &mut touched[..count.div_ceil(64)];
        let total = add_rows(panel, rows, context, |cell, pair| {
            dense[cell] += pair;
            touched[cell / 64] |= 1 << (cell % 64);
        })?;
        let mut cells = collect(touched.iter().map(|word| word.count_ones() as usize).sum(), [])?;
        for (word, first) in touched.iter_mut().zip((0..).step_by(64)) {
            while *word != 0 {
                cells.push(first + word.trailing_zeros());
                *word &= *word - 1;
            }
        }
        Self::take(panel, dense, cells, total)
    }

    /// Moves the given cells out of `dense`, which leaves it all zero.
    fn take(
        panel: &'a SparsePanel,
        dense: &mut [Pair],
        cells: Vec<u32>,
        total: Pair,
    ) -> Result<Self> {
        let sums = cells.iter().map(|&cell| replace(&mut dense[cell as usize], Pair::ZERO));
        let sums = collect(cells.len(), sums)?;
        let empty_cells = sums.iter().filter(|sum| sum.is_zero()).count();
        let mut histogram = Self { panel, cells, sums, empty_cells, total };
        histogram.tidy();
        Ok(histogram)
    }

    /// Takes a child's sums from this histogram, which leaves its sibling's.
    pub fn subtract(&mut self, child: &Self) {
        self.total = self.total - child.total;
        let mut position = 0;
        for (&cell, &sum) in child.cells.iter().zip(&child.sums).filter(|(_, sum)| !sum.is_zero()) {
            position += gallop(&self.cells[position..], |&ours| ours < cell);
            // Sums of zero Hessians can cancel, and then a child has a cell that was dropped.
            if self.cells.get(position) != Some(&cell) {
                self.cells.insert(position, cell);
                self.sums.insert(position, Pair::ZERO);
            }
            self.sums[position] = self.sums[position] - sum;
            self.empty_cells += usize::from(self.sums[position].is_zero());
            position += 1;
        }
        self.tidy();
    }

    fn tidy(&mut self) {
        if self.empty_cells * CELLS_PER_EMPTY > self.cells.len() {
            let mut kept = 0;
            for i in 0..self.cells.len() {
                let sum = self.sums[i];
                (self.cells[kept], self.sums[kept]) = (self.cells[i], sum);
                kept += usize::from(!sum.is_zero());
            }
            self.cells.truncate(kept);
            self.sums.truncate(kept);
            self.empty_cells = 0;
        }
    }

    pub fn panel(&self) -> &'a SparsePanel {
        self.panel
    }

    pub fn best_split(&self, query: Query, context: &Context) -> Result<Option<Split>> {
        let (first_cells, mut column, mut start) = (&self.panel.first_cells, 0, 0);
        let occupied = std::iter::from_fn(|| {
            let cell = *self.cells.get(start)?;
            column += gallop(&first_cells[column + 1..], |&first| first <= cell);
            let (next, rest) = (first_cells[column + 1], &self.cells[start..]);
            // A column has no more cells than this, and in a large node it has about that many.
            let most = rest.len().min((next - cell) as usize);
            let len = if rest[most - 1] < next {
                most
            } else {
                rest[..most].partition_point(|&c| c < next)
            };
            start += len;
            Some((self.panel.columns[column].feature, (column, start - len, start)))
        });
        best_split(self, occupied, self.total, query, context)
    }
}

impl Source for SparseHistogram<'_> {
    /// A column, and where its cells start and end.
    type Place = (usize, usize, usize);

    #[inline(always)]
    fn sums<'s>(&'s self, (column, start, end): Self::Place, _: &'s mut Vec<Pair>) -> Sums<'s> {
        Sums::ByBin(ByBin {
            cells: &self.cells[start..end],
            first_cell: self.panel.first_cells[column],
            sums: &self.sums[start..end],
            usual_bin: self.panel.columns[column].usual_bin,
        })
    }
}

/// Calls `add` with each listed cell of the rows and its row's pair. Returns the rows' sum.
#[inline(always)]
fn add_rows(
    panel: &SparsePanel,
    rows: &Rows,
    context: &Context,
    mut add: impl FnMut(usize, Pair),
) -> Result<Pair> {
    let (gradients, mut total) = (context.gradients, Pair::ZERO);
    for batch in rows.batches(Packed::MOST_ADDED, Packed::MOST_ADDED) {
        context.threads.check()?;
        let grid = match gradients.packed {
            Some((packing, _)) if batch.role == Role::Packed => packing.grid(),
            _ if gradients.limbs.len() == 1 => gradients.limbs[0].grid,
            // One thread adds the rows in order, so these sums are repeatable without a grid.
            _ => Grid::NONE,
        };
        let (pairs, round) = (&gradients.limbs[0].pairs, move |pair| grid.round(pair));
        total += for_each_cell(panel.by_row(), &batch.numbers(), pairs, round, &mut add);
    }
    Ok(total)
}
