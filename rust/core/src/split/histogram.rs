//! The histogram finder: sums of gradients by bin.

use std::convert::identity;
use std::mem::replace;

use bytemuck::{cast_slice, cast_slice_mut};

use super::Context;
use super::candidates::{ByBin, Sums};
use super::layout::Layout;
use super::search::Source;
use super::spares::Loan;
use crate::Result;
use crate::data::{Role, Rows};
use crate::gradient::{Limb, Packed, Packing, Pair};
use crate::kernels::accumulate::{Batch, Cells, STAGING_ROWS, accumulate};
use crate::kernels::scan::prefix_sums;
use crate::kernels::vectorized;

const LEAST_BATCH_ROWS: usize = 2048;
/// A second thread costs a second histogram, which must cross between cores to be merged.
const MERGE_COST_IN_ROWS: usize = 6000;

/// One node's running sums by code, for the columns of one panel.
pub struct Histogram<'a> {
    layout: &'a Layout<'a>,
    cells: Loan<'a, Cells<Pair>>,
}

impl<'a> Histogram<'a> {
    pub fn new(
        layout: &'a Layout<'a>,
        rows: &Rows,
        limb: &Limb,
        context: &Context<'a>,
    ) -> Result<Self> {
        let batches = rows.batches(LEAST_BATCH_ROWS, Packed::MOST_ADDED);
        let work = layout.columns.len() * rows.count().saturating_sub(MERGE_COST_IN_ROWS) / 2;
        let start = || Tally::new(layout, context);
        let tallies =
            context.threads.fold(work, batches.iter(), start, |tally, batch| {
                match limb.packed {
                    Some((packing, values)) if batch.role == Role::Packed => {
                        tally.add_packed(&batch.numbers(), packing, values, context)
                    }
                    _ => tally.add_wide(&batch.numbers(), limb, context),
                }
            })?;
        let mut parts = tallies.into_iter().map(Tally::finish);
        let mut sum = parts.next().map_or_else(|| start().map(Tally::finish), Ok)?;
        parts.for_each(|part| sum.combine(&part, |sum, part| sum + part));
        Ok(sum)
    }

    /// Takes a child's sums from this histogram, which leaves its sibling's.
    pub fn subtract(&mut self, child: &Self) {
        self.combine(child, |parent, child| parent - child);
    }

    fn combine(&mut self, other: &Self, operation: impl Fn(f64, f64) -> f64) {
        vectorized!(for (ours, theirs) in self.columns_mut().zip(other.columns()) {
            for (ours, &theirs) in cast_slice_mut(ours).iter_mut().zip(cast_slice(theirs)) {
                *ours = operation(*ours, theirs);
            }
        });
    }

    fn columns(&self) -> impl Iterator<Item = &[Pair]> {
        self.cells.iter().zip(&self.layout.codes).map(|(cells, &codes)| &cells.0[..codes])
    }

    fn columns_mut(&mut self) -> impl Iterator<Item = &mut [Pair]> {
        self.cells.iter_mut().zip(&self.layout.codes).map(|(cells, &codes)| &mut cells.0[..codes])
    }
}

impl Source for Histogram<'_> {
    type Place = (usize, usize);

    fn features(&self) -> impl Iterator<Item = (usize, Self::Place)> {
        self.layout.features.iter().copied()
    }

    fn total(&self) -> Pair {
        self.cells[0].0[self.layout.codes[0] - 1]
    }

    #[inline(always)]
    fn sums<'s>(&'s self, (slot, member): Self::Place, buffer: &'s mut Vec<Pair>) -> Sums<'s> {
        let column = self.layout.columns[slot];
        let running = &self.cells[slot].0[..column.code_count];
        if column.is_plain {
            return Sums::Running(running, None);
        }
        let member = &column.members[member];
        member.sums(running, buffer);
        Sums::ByBin(ByBin {
            cells: &member.bins,
            first_cell: 0,
            sums: buffer,
            usual_bin: member.usual_bin,
        })
    }
}

/// One thread's share of a histogram that is being built: plain sums by bin, not yet running.
struct Tally<'a> {
    wide: Histogram<'a>,
    /// Until it is needed, `wide` holds whatever its last user left.
    is_wide_in_use: bool,
    packed: Option<(Packing, Loan<'a, Cells<Packed>>)>,
    packed_rows: usize,
}

impl<'a> Tally<'a> {
    fn new(layout: &'a Layout<'a>, context: &Context<'a>) -> Result<Self> {
        let cells = context.spares.wide_cells.borrow(layout.columns.len())?;
        Ok(Self {
            wide: Histogram { layout, cells },
            is_wide_in_use: false,
            packed: None,
            packed_rows: 0,
        })
    }

    fn use_wide(&mut self) {
        if !replace(&mut self.is_wide_in_use, true) {
            self.wide.columns_mut().for_each(bytemuck::fill_zeroes);
        }
    }

    fn add_wide(&mut self, rows: &[u32], limb: &Limb, context: &Context) -> Result<()> {
        self.use_wide();
        let Histogram { layout, cells } = &mut self.wide;
        let (values, grid) = (&*limb.pairs, limb.grid);
        let round = move |pair| grid.round(pair);
        let batch = Batch { matrix: layout.by_row(), rows, values, round };
        let mut staging = context.spares.wide_staging.borrow(STAGING_ROWS)?;
        accumulate(&mut cells[..layout.columns.len()], &batch, &mut staging);
        Ok(())
    }

    fn add_packed(
        &mut self,
        rows: &[u32],
        packing: Packing,
        values: &[Packed],
        context: &Context<'a>,
    ) -> Result<()> {
        if self.packed_rows + rows.len() > Packed::MOST_ADDED {
            self.flush();
        }
        self.packed_rows += rows.len();
        let layout = self.wide.layout;
        let (_, cells) = match &mut self.packed {
            Some(packed) => packed,
            none => {
                none.insert((packing, context.spares.packed_cells.borrow(layout.columns.len())?))
            }
        };
        let batch = Batch { matrix: layout.by_row(), rows, values, round: identity };
        let mut staging = context.spares.packed_staging.borrow(STAGING_ROWS)?;
        accumulate(&mut cells[..layout.columns.len()], &batch, &mut staging);
        Ok(())
    }

    /// Moves the packed sums into the wide ones.
    fn flush(&mut self) {
        self.use_wide();
        let Some((packing, cells)) = &mut self.packed else { return };
        for (wide, packed) in self.wide.columns_mut().zip(cells.iter_mut()) {
            packing.move_into(&mut packed.0, wide);
        }
        self.packed_rows = 0;
    }

    fn finish(mut self) -> Histogram<'a> {
        if let Some((packing, cells)) = &mut self.packed
            && !self.is_wide_in_use
        {
            // Packed sums run more cheaply than wide ones, and leave nothing to clear.
            for (wide, packed) in self.wide.columns_mut().zip(cells.iter_mut()) {
                packing.move_running_sums(&mut packed.0, wide);
            }
        } else {
            self.flush();
            vectorized!(for column in self.wide.columns_mut() {
                prefix_sums(column);
            });
        }
        self.wide
    }
}
