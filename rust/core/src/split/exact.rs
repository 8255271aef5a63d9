//! The exact greedy finder: a node's rows in the order of each feature.

use std::borrow::Cow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::candidates::{ByBin, Sums};
use super::search::{Query, Source, best_split};
use super::{Context, Split};
use crate::Result;
use crate::data::{Entry, Rows, Run, SortedColumn};
use crate::gradient::{Limb, Pair};
use crate::kernels::memory::{collect, zeroed};
use crate::kernels::partition::partition;

/// For each row, a flag that its node sets and its node's finders read. Empty if no finder will.
pub struct Flags(Vec<AtomicBool>);

impl Flags {
    pub fn new(rows: usize) -> Result<Self> {
        collect(rows, (0..rows).map(|_| AtomicBool::new(false))).map(Self)
    }

    /// Sets the flag of the sampled rows among `rows`.
    pub fn set(&self, rows: &Rows, flag: bool) {
        if !self.0.is_empty() {
            rows.sampled().flat_map(Run::rows).for_each(|row| self.0[row].store(flag, Relaxed));
        }
    }

    fn get(&self, entry: Entry) -> bool {
        self.0[entry.row as usize].load(Relaxed)
    }
}

/// One node's rows, sorted by one feature. A stable partition keeps the children's sorted.
pub struct SortedRows<'a> {
    feature: usize,
    entries: Cow<'a, [Entry]>,
}

impl<'a> SortedRows<'a> {
    /// The rows whose flag is set, which are `count`.
    pub fn for_root(column: &'a SortedColumn, count: usize, flags: &Flags) -> Result<Self> {
        let mut entries = Cow::from(&column.entries);
        if count < entries.len() {
            entries = collect(count, entries.iter().copied().filter(|&e| flags.get(e)))?.into();
        }
        Ok(Self { feature: column.feature, entries })
    }

    /// The rows whose flag is set, and the others.
    pub fn split(self, flags: &Flags) -> Result<[Self; 2]> {
        let copy = |entries: &[Entry]| collect(entries.len(), entries.iter().copied());
        let mut left = match self.entries {
            Cow::Borrowed(entries) => copy(entries)?,
            Cow::Owned(entries) => entries,
        };
        let mut spare = zeroed(left.len())?;
        let lefts = partition(&mut left, &mut spare, |entry| flags.get(entry));
        let right = copy(&left[lefts..])?;
        left.truncate(lefts);
        left.shrink_to_fit();
        Ok([left, right].map(|entries| Self { feature: self.feature, entries: entries.into() }))
    }

    pub fn best_split(&self, query: Query, context: &Context) -> Result<Option<Split>> {
        if !query.allowed[self.feature] || self.entries.is_empty() {
            return Ok(None);
        }
        let values = || self.entries.chunk_by(|a, b| a.bin == b.bin);
        let bins = collect(self.entries.len(), values().map(|same_value| same_value[0].bin))?;
        let (mut sums, mut total) = (zeroed::<Pair>(bins.len())?, Pair::ZERO);
        for Limb { pairs, grid } in &context.gradients.limbs {
            let mut limb_total = Pair::ZERO;
            for (sum, same_value) in sums.iter_mut().zip(values()) {
                let rounded = same_value.iter().map(|entry| grid.round(pairs[entry.row as usize]));
                let part = rounded.fold(Pair::ZERO, |part, pair| part + pair);
                *sum += part;
                limb_total += part;
            }
            total += limb_total;
        }
        // The last value stands in for the usual one, whose sum is implied.
        let last = bins.len() - 1;
        let by_bin = ByBin {
            cells: &bins[..last],
            first_cell: 0,
            sums: &sums[..last],
            usual_bin: bins[last],
        };
        best_split(&by_bin, [(self.feature, ())].into_iter(), total, query, context)
    }
}

impl Source for ByBin<'_> {
    type Place = ();

    fn sums<'s>(&'s self, (): (), _: &'s mut Vec<Pair>) -> Sums<'s> {
        Sums::ByBin(*self)
    }
}
