//! Adding a node's rows to a sum for every cell of a sparse panel.

use std::convert::identity;

use super::Context;
use crate::Result;
use crate::data::{Role, RowBatch, Rows, SparsePanel};
use crate::gradient::{Limb, Packed, Pair};
use crate::kernels::accumulate_listed::for_each_cell;

/// Adds the rows to `sums`, packed as far as that pays. Returns their total.
pub fn add_many(
    panel: &SparsePanel,
    rows: &Rows,
    limb: &Limb,
    sums: &mut [Pair],
    context: &Context,
) -> Result<Pair> {
    let batches = batches(rows);
    let (mut rest, mut total) = (&batches[..], Pair::ZERO);
    if let Some((packing, values)) = limb.packed
        && panel.entries_in(rows.count().min(Packed::MOST_ADDED)) >= 2 * sums.len()
    {
        let cells = &mut *context.spares.dense_packed.borrow(sums.len())?;
        while let [batch @ RowBatch { role: Role::Packed, .. }, later @ ..] = rest {
            context.threads.check()?;
            let add = |cell: usize, value| cells[cell] += value;
            let sum = for_each_cell(
                panel.by_row(),
                &batch.numbers(),
                (values, identity),
                Packed::ZERO,
                add,
            );
            packing.move_into(cells, sums);
            packing.move_into(&mut [sum], std::slice::from_mut(&mut total));
            rest = later;
        }
    }
    let total = add_wide(panel, rest, limb, total, context, |cell, pair| sums[cell] += pair)?;
    panel.fillers().for_each(|cell| sums[cell] = Pair::ZERO);
    Ok(total)
}

/// Adds the rows to `sums`, and sets the bits of their cells. Returns their total.
pub fn add_few(
    panel: &SparsePanel,
    rows: &Rows,
    limb: &Limb,
    (sums, touched): (&mut [Pair], &mut [u64]),
    context: &Context,
) -> Result<Pair> {
    let total = add_wide(panel, &batches(rows), limb, Pair::ZERO, context, |cell, pair| {
        sums[cell] += pair;
        touched[cell / 64] |= 1 << (cell % 64);
    })?;
    for cell in panel.fillers() {
        sums[cell] = Pair::ZERO;
        touched[cell / 64] &= !(1 << (cell % 64));
    }
    Ok(total)
}

fn batches<'r>(rows: &'r Rows) -> crate::pool::Few<RowBatch<'r>> {
    rows.batches(Packed::MOST_ADDED, Packed::MOST_ADDED)
}

#[inline(always)]
fn add_wide(
    panel: &SparsePanel,
    batches: &[RowBatch],
    limb: &Limb,
    mut total: Pair,
    context: &Context,
    mut add: impl FnMut(usize, Pair),
) -> Result<Pair> {
    for batch in batches {
        context.threads.check()?;
        let grid = limb.grid_of(batch.role);
        let values = (&*limb.pairs, |pair| grid.round(pair));
        total = for_each_cell(panel.by_row(), &batch.numbers(), values, total, &mut add);
    }
    Ok(total)
}
