//! The exact greedy finder: a node's rows in the order of each feature.

use std::borrow::Cow;

use super::threshold::{Candidates, best_split};
use super::{Context, Split};
use crate::Result;
use crate::data::{Entry, Router, Rows, Run, SortedColumn, midpoint};
use crate::gradient::{Limb, Pair};
use crate::kernels::memory::{collect, zeroed};
use crate::kernels::partition::partition;

/// One node's rows, sorted by one feature. A stable partition keeps the children's sorted.
pub struct SortedRows<'a> {
    feature: usize,
    entries: Cow<'a, [Entry]>,
}

impl<'a> SortedRows<'a> {
    pub fn for_root(column: &'a SortedColumn, rows: &Rows) -> Result<Self> {
        let mut entries = Cow::from(&column.entries);
        if rows.count() < entries.len() {
            let mut is_sampled = zeroed::<bool>(entries.len())?;
            rows.sampled().flat_map(Run::rows).for_each(|row| is_sampled[row] = true);
            let sampled = entries.iter().copied().filter(|entry| is_sampled[entry.row as usize]);
            entries = collect(rows.count(), sampled)?.into();
        }
        Ok(Self { feature: column.feature, entries })
    }

    pub fn split(self, router: Router) -> Result<[Self; 2]> {
        let copy = |entries: &[Entry]| collect(entries.len(), entries.iter().copied());
        let mut left = match self.entries {
            Cow::Borrowed(entries) => copy(entries)?,
            Cow::Owned(entries) => entries,
        };
        let mut spare = zeroed(left.len())?;
        let lefts = partition(&mut left, &mut spare, |entry| router.goes_left(entry.row as usize));
        let right = copy(&left[lefts..])?;
        left.truncate(lefts);
        left.shrink_to_fit();
        Ok([left, right].map(|entries| Self { feature: self.feature, entries: entries.into() }))
    }

    pub fn best_split(&self, allowed: &[bool], context: &Context) -> Result<Option<Split>> {
        if !allowed[self.feature] {
            return Ok(None);
        }
        let values = || self.entries.chunk_by(|a, b| a.bin == b.bin);
        let sums = &mut collect(self.entries.len(), values().map(|_| Pair::ZERO))?;
        for Limb { pairs, grid } in &context.gradients.limbs {
            let mut running = Pair::ZERO;
            for (sum, same_value) in sums.iter_mut().zip(values()) {
                for entry in same_value {
                    running += grid.round(pairs[entry.row as usize]);
                }
                *sum += running;
            }
        }
        let has_missing = self.entries.first().is_some_and(|entry| entry.bin == 0);
        let threshold = |_, position: usize| {
            let mut bins = values().skip(position).map(|same_value| same_value[0].bin as usize);
            let value = |bin: usize| context.bins.cuts[self.feature].edges[bin - 1];
            match (bins.next(), bins.next()) {
                (Some(low @ 1..), Some(high)) => midpoint(value(low), value(high)),
                _ => f64::NEG_INFINITY,
            }
        };
        let candidates = Candidates { feature: self.feature, sums, has_missing };
        Ok(best_split([candidates].into_iter(), context.regularization, threshold))
    }
}
