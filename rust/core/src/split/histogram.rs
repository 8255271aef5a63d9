//! The histogram finder: sums of gradients by bin.

use std::convert::identity;
use std::sync::Arc;

use super::spares::{Loan, Spares};
use super::threshold::{Candidates, best_split};
use super::{Context, Split};
use crate::Result;
use crate::data::{BytePanel, Role, Rows};
use crate::gradient::{Grid, Packed, Packing, Pair};
use crate::kernels::accumulate::{Batch, Cells, STAGING_ROWS, accumulate};
use crate::kernels::scan::prefix_sums;
use crate::kernels::vectorized;

/// The columns of a panel that one tree uses.
struct Layout<'a> {
    panel: &'a BytePanel,
    columns: Vec<usize>,
    /// The number of bins in each of `columns`.
    bins: Vec<usize>,
    spares: &'a Spares,
}

/// One node's running sums by bin, for the columns of one panel.
pub struct Histogram<'a> {
    layout: Arc<Layout<'a>>,
    cells: Loan<'a, Cells<Pair>>,
}

impl<'a> Histogram<'a> {
    pub fn for_root(
        panel: &'a BytePanel,
        drawn: &[bool],
        rows: &Rows,
        context: &Context<'a>,
    ) -> Result<Option<Self>> {
        let columns: Vec<_> = (0..panel.features.len()).filter(|&c| drawn[panel.features[c]]).collect();
        if columns.is_empty() {
            return Ok(None);
        }
        let bins = columns.iter().map(|&c| context.bins.cuts[panel.features[c]].bins()).collect();
        let layout = Arc::new(Layout { panel, columns, bins, spares: context.spares });
        Self::build(&layout, rows, context).map(Some)
    }

    /// Builds the smaller child's histogram, and gets the larger's by subtraction.
    pub fn split(mut self, rows: &[Rows; 2], context: &Context) -> Result<[Self; 2]> {
        let smaller = usize::from(rows[1].count() < rows[0].count());
        let built = Self::build(&self.layout, &rows[smaller], context)?;
        if context.gradients.shared_grid.is_some() {
            self.combine(&built, |parent, child| parent - child);
        } else {
            self = Self::build(&self.layout, &rows[1 - smaller], context)?;
        }
        Ok(if smaller == 0 { [built, self] } else { [self, built] })
    }

    pub fn best_split(&self, allowed: &[bool], context: &Context) -> Option<Split> {
        let Layout { panel, columns, .. } = &*self.layout;
        let cuts = &context.bins.cuts;
        let features = self.columns().zip(columns).filter_map(|(sums, &column)| {
            let feature = panel.features[column];
            let has_missing = cuts[feature].has_missing;
            allowed[feature].then_some(Candidates { feature, sums, has_missing })
        });
        best_split(features, context.regularization, |feature, bin| cuts[feature].edges[bin])
    }

    fn build(layout: &Arc<Layout<'a>>, rows: &Rows, context: &Context) -> Result<Self> {
        let grid = context.gradients.grid(rows);
        let len = rows.count().div_ceil(2 * context.threads.limit()).clamp(2048, Packed::MOST_ADDED);
        let roles = [Role::Packed, Role::Wide].into_iter();
        let batches = roles.flat_map(|role| rows.batches(role, len).map(move |batch| (role, batch)));
        // A second thread costs a second histogram, to clear and to merge.
        let work = layout.columns.len() * rows.count().saturating_sub(2048) / 2;
        let start = || Ok(Tally { histogram: Self::empty(layout)?, packed: None, packed_rows: 0 });
        let tallies = context.threads.fold(work, batches, start, |tally, (role, rows)| {
            match context.gradients.packed {
                Some((packing, values)) if role == Role::Packed => tally.add_packed(&rows, packing, values),
                _ => tally.add_wide(&rows, grid, context.gradients.pairs),
            }
        })?;
        let mut parts = tallies.into_iter().map(Tally::finish);
        let mut sum = parts.next().map_or_else(|| Self::empty(layout), Ok)?;
        parts.for_each(|part| sum.combine(&part, |sum, part| sum + part));
        vectorized!(for column in sum.columns_mut() {
            prefix_sums(column);
        });
        Ok(sum)
    }

    fn empty(layout: &Arc<Layout<'a>>) -> Result<Self> {
        let cells = layout.spares.wide_cells.borrow(layout.columns.len())?;
        let mut histogram = Self { layout: Arc::clone(layout), cells };
        histogram.columns_mut().for_each(bytemuck::fill_zeroes);
        Ok(histogram)
    }

    fn combine(&mut self, other: &Self, operation: impl Fn(Pair, Pair) -> Pair) {
        vectorized!(for (ours, theirs) in self.columns_mut().zip(other.columns()) {
            for (ours, &theirs) in ours.iter_mut().zip(theirs) {
                *ours = operation(*ours, theirs);
            }
        });
    }

    fn columns(&self) -> impl Iterator<Item = &[Pair]> {
        self.cells.iter().zip(&self.layout.bins).map(|(cells, &bins)| &cells.0[..bins])
    }

    fn columns_mut(&mut self) -> impl Iterator<Item = &mut [Pair]> {
        self.cells.iter_mut().zip(&self.layout.bins).map(|(cells, &bins)| &mut cells.0[..bins])
    }
}

/// One thread's share of a histogram that is being built.
struct Tally<'a> {
    histogram: Histogram<'a>,
    /// Sums that are not in `histogram` yet.
    packed: Option<(Packing, Loan<'a, Cells<Packed>>)>,
    packed_rows: usize,
}

impl<'a> Tally<'a> {
    fn add_wide(&mut self, rows: &[u32], grid: Grid, values: &[Pair]) -> Result<()> {
        let Histogram { layout, cells } = &mut self.histogram;
        let round = move |pair| grid.round(pair);
        let batch = Batch { matrix: layout.panel.by_row(), rows, values, round };
        let mut staging = layout.spares.wide_staging.borrow(STAGING_ROWS)?;
        accumulate(cells, &layout.columns, &batch, &mut staging);
        Ok(())
    }

    fn add_packed(&mut self, rows: &[u32], packing: Packing, values: &[Packed]) -> Result<()> {
        if self.packed_rows + rows.len() > Packed::MOST_ADDED {
            self.flush();
        }
        self.packed_rows += rows.len();
        let layout = &self.histogram.layout;
        let (_, cells) = match &mut self.packed {
            Some(packed) => packed,
            none => none.insert((packing, layout.spares.packed_cells.borrow(layout.columns.len())?)),
        };
        let batch = Batch { matrix: layout.panel.by_row(), rows, values, round: identity };
        let mut staging = layout.spares.packed_staging.borrow(STAGING_ROWS)?;
        accumulate(cells, &layout.columns, &batch, &mut staging);
        Ok(())
    }

    /// Moves the packed sums into the histogram.
    fn flush(&mut self) {
        let Some((packing, cells)) = &mut self.packed else { return };
        let packing = *packing;
        vectorized!(for (wide, packed) in self.histogram.columns_mut().zip(cells.iter_mut()) {
            for (wide, packed) in wide.iter_mut().zip(&mut packed.0) {
                *wide += packing.unpack(std::mem::replace(packed, Packed::ZERO));
            }
        });
        self.packed_rows = 0;
    }

    fn finish(mut self) -> Histogram<'a> {
        self.flush();
        self.histogram
    }
}
