//! The exact greedy finder: a node's rows in the order of each feature.
//!
//! Each node numbers its rows from zero and keeps its own copy of their gradients. So the smaller
//! the node, the nearer the cache that they are read from.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::Context;
use super::spares::Loan;
use crate::Result;
use crate::data::{Rows, Run, SortedColumn};
use crate::gradient::Pair;
use crate::kernels::memory::collect;
use crate::kernels::sorted::{MOVED, SLACK, deal};
use crate::kernels::vectorized;

/// One node's rows, sorted by each feature. A stable partition keeps the children's sorted.
pub struct SortedRows<'a> {
    pub columns: &'a [&'a SortedColumn],
    pub len: usize,
    /// Each number's row.
    rows: Loan<'a, u32>,
    /// Each number's pair, channel by channel.
    pairs: Loan<'a, Pair>,
    /// `None` if the node has every row, whose orders are the columns' own.
    orders: Option<Orders<'a>>,
    /// Each row's number in the latest node that has it. The whole tree shares them.
    numbers: Arc<Vec<AtomicU32>>,
}

/// For each column, a node's numbers by ascending value.
struct Orders<'a> {
    numbers: Loan<'a, u32>,
    stride: usize,
}

/// A node's rows in the order of one feature.
#[derive(Clone, Copy)]
pub struct Ordered<'s> {
    pub column: &'s SortedColumn,
    pub order: &'s [u32],
    rows: &'s [u32],
}

impl Ordered<'_> {
    #[inline(always)]
    pub fn bin(&self, number: u32) -> u32 {
        self.column.bins[self.rows[number as usize] as usize]
    }
}

impl<'a> SortedRows<'a> {
    pub fn for_root(
        columns: &'a [&'a SortedColumn],
        rows: &Rows,
        context: &Context<'a>,
    ) -> Result<Self> {
        let all = context.bins.rows;
        let numbers = Arc::new(collect(all, (0..all as u32).map(AtomicU32::new))?);
        let table = Self::unordered(columns, (0..all, all), numbers, context)?;
        if rows.count() == all {
            return Ok(table);
        }
        table
            .divide([rows.sampled().collect(), rows.unsampled().collect()], context)
            .map(|[a, _]| a)
    }

    /// A node with so many rows, whose orders are still to be set.
    fn unordered(
        columns: &'a [&'a SortedColumn],
        (members, len): (impl Iterator<Item = usize>, usize),
        numbers: Arc<Vec<AtomicU32>>,
        context: &Context<'a>,
    ) -> Result<Self> {
        let mut rows = context.spares.row_numbers.borrow(len)?;
        members.enumerate().for_each(|(number, row)| rows[number] = row as u32);
        let mut pairs = context.spares.listed_sums.borrow(len * context.channels.len())?;
        for (pairs, channel) in pairs.chunks_mut(len.max(1)).zip(context.channels) {
            let by_row = channel.by_row;
            pairs
                .iter_mut()
                .zip(&rows[..len])
                .for_each(|(pair, &row)| *pair = by_row[row as usize]);
        }
        Ok(Self { columns, len, rows, pairs, orders: None, numbers })
    }

    pub fn pairs(&self, channel: usize) -> &[Pair] {
        &self.pairs[channel * self.len..][..self.len]
    }

    /// The rows in the order of the column at `position`.
    pub fn ordered(&self, position: usize) -> Ordered<'_> {
        let column = self.columns[position];
        let own = self.orders.as_ref().map(|orders| &orders.numbers[position * orders.stride..]);
        Ordered { column, order: &own.unwrap_or(&column.order)[..self.len], rows: &self.rows }
    }

    pub fn split(self, rows: [&Rows; 2], context: &Context<'a>) -> Result<[Self; 2]> {
        self.divide(rows.map(|rows| rows.sampled().collect()), context)
    }

    /// Two nodes that share this one's rows. The larger keeps its room.
    fn divide(mut self, runs: [Vec<&Run>; 2], context: &Context<'a>) -> Result<[Self; 2]> {
        let child = |runs: &[&Run]| {
            let len = runs.iter().map(|run| run.offsets.len()).sum();
            let members = runs.iter().flat_map(|run| run.rows());
            Self::unordered(self.columns, (members, len), Arc::clone(&self.numbers), context)
        };
        let [mut left, mut right] = [child(&runs[0])?, child(&runs[1])?];
        let (kept, moved) =
            if left.len >= right.len { (&mut left, &mut right) } else { (&mut right, &mut left) };
        // The rows are no longer needed, so their room takes each old number's new one.
        kept.renumber(0, &mut self.rows);
        moved.renumber(MOVED, &mut self.rows);

        let is_in_place = self.orders.is_some();
        let kept = kept.orders.insert(self.orders.map_or_else(|| kept.room(context), Ok)?);
        let moved = moved.orders.insert(moved.room(context)?);
        let (renumbered, len) = (&*self.rows, self.len);
        let rooms =
            kept.numbers.chunks_mut(kept.stride).zip(moved.numbers.chunks_mut(moved.stride));
        let columns = self.columns.iter().zip(rooms);
        context.threads.map(len * self.columns.len() / 2, columns, |(column, (kept, moved))| {
            let order = (!is_in_place).then_some(&column.order[..]);
            vectorized!(simd => deal(simd, (order, len), renumbered, kept, moved));
            Ok(())
        })?;
        Ok([left, right])
    }

    /// Takes this node's rows from its parent, and notes their new numbers by their old ones.
    fn renumber(&self, mark: u32, renumbered: &mut [u32]) {
        let numbers = self.numbers.as_slice();
        for (&row, new) in self.rows[..self.len].iter().zip(0..) {
            let number = &numbers[row as usize];
            renumbered[number.load(Relaxed) as usize] = new | mark;
            number.store(new, Relaxed);
        }
    }

    fn room(&self, context: &Context<'a>) -> Result<Orders<'a>> {
        let stride = self.len + SLACK;
        Ok(Orders { numbers: context.spares.orders.borrow(stride * self.columns.len())?, stride })
    }
}
