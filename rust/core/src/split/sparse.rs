//! The sparse finder: a histogram of only the cells that a node's rows are in.
//!
//! Building one costs as much as the node has listed values, and searching it as much as it has
//! occupied cells, however many features and bins there are.

use std::mem::replace;

use super::candidates::{ByBin, Sums};
use super::listed_sums::{add_few, add_many};
use super::search::Source;
use super::spares::Loan;
use super::{Channels, Context};
use crate::Result;
use crate::data::{Numbering, Rows, SparsePanel};
use crate::gradient::{Limb, Pair, Rounded};
use crate::kernels::accumulate_listed::add_entries;
use crate::kernels::memory::{grow_to, prefetch_range};
use crate::kernels::search::gallop;
use crate::kernels::vectorized;

/// A child with fewer cells than one in this many of its parent's is subtracted cell by cell.
const CELLS_PER_LOOKUP: usize = 12;

pub struct SparseHistogram<'a> {
    numbering: &'a Numbering,
    /// The first `len` are in use, and ascend. Some of those may have emptied.
    cells: Loan<'a, u32>,
    sums: Loan<'a, Pair>,
    len: usize,
    total: Pair,
}

impl<'a> SparseHistogram<'a> {
    fn with_room(
        numbering: &'a Numbering,
        cells: usize,
        total: Pair,
        context: &Context<'a>,
    ) -> Result<Self> {
        // One more, since an empty cell is written before it is dropped.
        let sums = context.spares.listed_sums.borrow(cells + 1)?;
        Ok(Self {
            numbering,
            cells: context.spares.listed_cells.borrow(cells + 1)?,
            sums,
            len: 0,
            total,
        })
    }

    /// Appends the cells whose sums are not zero.
    #[inline(always)]
    fn extend(&mut self, more: impl Iterator<Item = (u32, Pair)>) {
        let (cells, sums, mut len) = (&mut *self.cells, &mut *self.sums, self.len);
        for (cell, sum) in more {
            (cells[len], sums[len]) = (cell, sum);
            len += usize::from(!sum.is_zero());
        }
        self.len = len;
    }

    /// The root's, for each limb. If its cells outgrow the cache, it goes column by column.
    pub fn for_root(
        panel: &'a SparsePanel,
        rows: &Rows,
        context: &Context<'a>,
    ) -> Result<Channels<Self>> {
        if panel.is_cached() || context.has_finer_limbs() {
            return context.limbs().map(|limb| Self::new(panel, rows, limb, context)).collect();
        }
        context.channels.iter().map(|channel| Self::by_column(panel, channel, context)).collect()
    }

    fn by_column(panel: &'a SparsePanel, channel: &Rounded, context: &Context<'a>) -> Result<Self> {
        let numbering = &panel.numbering;
        let mut root = Self::with_room(numbering, numbering.cell_count(), channel.total, context)?;
        let mut room = Vec::new();
        for (column, ends) in panel.columns.iter().zip(numbering.first_cells.windows(2)) {
            context.threads.check()?;
            let bins = grow_to(&mut room, (ends[1] - ends[0]) as usize)?;
            add_entries(&column.entries, channel.by_row, bins);
            root.extend((ends[0]..).zip(bins.iter_mut().map(take)));
        }
        Ok(root)
    }

    pub fn new(
        panel: &'a SparsePanel,
        rows: &Rows,
        limb: &Limb,
        context: &Context<'a>,
    ) -> Result<Self> {
        let count = panel.numbering.cell_count();
        let dense = &mut context.spares.dense_sums.borrow(count)?[..count];
        // With more entries than cells, looking at every cell is cheaper than noting which are hit.
        if panel.entries_in(rows.count()) >= count {
            let total = add_many(panel, rows, limb, dense, context)?;
            let mut histogram = Self::with_room(&panel.numbering, count, total, context)?;
            histogram.extend((0..).zip(dense.iter_mut().map(take)));
            return Ok(histogram);
        }
        let touched =
            &mut context.spares.touched_cells.borrow(count.div_ceil(64))?[..count.div_ceil(64)];
        let total = add_few(panel, rows, limb, (dense, touched), context)?;
        let len = vectorized!(touched.iter().map(|word| word.count_ones() as usize).sum());
        let mut histogram = Self::with_room(&panel.numbering, len, total, context)?;
        histogram.len = len;
        take_set_bits(touched, &mut histogram.cells);
        for (sum, &cell) in histogram.sums.iter_mut().zip(&histogram.cells[..len]) {
            *sum = take(&mut dense[cell as usize]);
        }
        Ok(histogram)
    }

    /// Takes a child's sums from this histogram, which leaves its sibling's.
    ///
    /// Returns false, with the histogram spoilt, if the child has a cell that was dropped here as
    /// empty. That takes rows with no Hessian whose gradients cancel.
    pub fn subtract(&mut self, child: &Self, context: &Context) -> Result<bool> {
        self.total = self.total - child.total;
        let (cells, sums) = (&mut self.cells[..self.len], &mut self.sums[..self.len]);
        let parts = || child.cells[..child.len].iter().zip(&*child.sums);
        if child.len * CELLS_PER_LOOKUP < cells.len() {
            let mut position = 0;
            return Ok(parts().filter(|(_, part)| !part.is_zero()).all(|(cell, &part)| {
                position += gallop(&cells[position..], |ours| ours < cell);
                let is_here = cells.get(position) == Some(cell);
                if is_here {
                    sums[position] = sums[position] - part;
                }
                is_here
            }));
        }
        let dense = &mut *context.spares.dense_sums.borrow(self.numbering.cell_count())?;
        parts().for_each(|(&cell, &part)| dense[cell as usize] = part);
        let mut kept = 0;
        for i in 0..cells.len() {
            let (cell, sum) = (cells[i], sums[i] - take(&mut dense[cells[i] as usize]));
            (cells[kept], sums[kept]) = (cell, sum);
            kept += usize::from(!sum.is_zero());
        }
        self.len = kept;
        Ok(parts().fold(true, |all, (&cell, _)| all & take(&mut dense[cell as usize]).is_zero()))
    }
}

impl Source for SparseHistogram<'_> {
    /// A column, and where its cells start and end.
    type Place = (usize, usize, usize);

    #[inline(always)]
    fn features(&self) -> impl Iterator<Item = (usize, Self::Place)> {
        let (first_cells, mut column, mut start) = (&self.numbering.first_cells, 0, 0);
        let cells = &self.cells[..self.len];
        std::iter::from_fn(move || {
            let cell = *cells.get(start)?;
            column += gallop(&first_cells[column + 1..], |&first| first <= cell);
            let (next, rest) = (first_cells[column + 1], &cells[start..]);
            // A column has no more cells than this, and in a large node it has about that many.
            let most = rest.len().min((next - cell) as usize);
            let len = if rest[most - 1] < next {
                most
            } else {
                rest[..most].partition_point(|&c| c < next)
            };
            start += len;
            // Sums are read backwards within a column, which the processor cannot foresee.
            prefetch_range(&self.sums, start..start + len.min(256));
            Some((self.numbering.labels[column].0 as usize, (column, start - len, start)))
        })
    }

    fn total(&self) -> Pair {
        self.total
    }

    fn sums_beside<'s>(
        &'s self,
        last: &'s Self,
        place: Self::Place,
        buffer: &'s mut Vec<Pair>,
    ) -> Sums<'s> {
        let (column, start, end) = place;
        let (cells, ours) = (&last.cells[start..end], &self.cells[..self.len]);
        let sums = if std::ptr::eq(self, last) || ours.get(start..end) == Some(cells) {
            &self.sums[start..end]
        } else {
            let mut at = ours.partition_point(|&cell| cell < cells[0]);
            buffer.clear();
            buffer.extend(cells.iter().map(|cell| {
                at += gallop(&ours[at..], |ours| ours < cell);
                if ours.get(at) == Some(cell) { self.sums[at] } else { Pair::ZERO }
            }));
            buffer
        };
        let (first_cell, usual_bin) =
            (self.numbering.first_cells[column], self.numbering.labels[column].1);
        Sums::ByBin(ByBin { cells, first_cell, sums, usual_bin })
    }

    #[inline(always)]
    fn sums<'s>(&'s self, (column, start, end): Self::Place, _: &'s mut Vec<Pair>) -> Sums<'s> {
        Sums::ByBin(ByBin {
            cells: &self.cells[start..end],
            first_cell: self.numbering.first_cells[column],
            sums: &self.sums[start..end],
            usual_bin: self.numbering.labels[column].1,
        })
    }
}

#[inline(always)]
fn take(sum: &mut Pair) -> Pair {
    replace(sum, Pair::ZERO)
}

/// Writes the positions of the set bits, and clears them.
fn take_set_bits(bitmap: &mut [u64], positions: &mut [u32]) {
    let mut positions = positions.iter_mut();
    vectorized!(for (word, first) in
        bitmap.iter_mut().zip((0..).step_by(64)).filter(|(word, _)| **word != 0)
    {
        let mut bits = replace(word, 0);
        for position in positions.by_ref().take(bits.count_ones() as usize) {
            *position = first + bits.trailing_zeros();
            bits &= bits - 1;
        }
    });
}
