//! The exact greedy finder: a node's rows in the order of each feature.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::candidates::Sums;
use super::gain::Judge;
use super::search::{Query, Source, best_merit, best_split};
use super::spares::Loan;
use super::{Channels, Context, Split};
use crate::Result;
use crate::data::{Entry, Rows, Run, SortedColumn};
use crate::gradient::Pair;
use crate::kernels::memory::collect;
use crate::kernels::sorted::{deal, running_sums};
use crate::kernels::vectorized;

/// Rows are rated this many at a time, so that their running sums stay in the L1 cache.
const STRETCH: usize = 256;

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

    fn test(&self, wanted: bool) -> impl Fn(Entry) -> bool {
        let flags = self.0.as_slice();
        move |entry| flags[entry.row as usize].load(Relaxed) == wanted
    }
}

/// One node's rows, sorted by one feature. A stable partition keeps the children's sorted.
pub struct SortedRows<'a> {
    column: &'a SortedColumn,
    /// `None` if they are all the column's. Otherwise there is room for one more.
    own: Option<Loan<'a, Entry>>,
    len: usize,
}

impl<'a> SortedRows<'a> {
    /// The rows whose flag is set, which are `count`.
    pub fn for_root(column: &'a SortedColumn, count: usize, context: &Context<'a>) -> Result<Self> {
        let all = Self { column, own: None, len: column.entries.len() };
        if count == all.len {
            return Ok(all);
        }
        let counts = [count, all.len - count];
        all.split(counts, context).map(|[sampled, _]| sampled)
    }

    fn entries(&self) -> &[Entry] {
        &self.own.as_deref().unwrap_or(&self.column.entries)[..self.len]
    }

    /// The rows whose flag is set, and the others. The more numerous keep this node's room.
    pub fn split(self, counts: [usize; 2], context: &Context<'a>) -> Result<[Self; 2]> {
        let Self { column, own, len } = self;
        let (larger, shelves) = (usize::from(counts[1] > counts[0]), &context.spares.entries);
        let (stays, mut moved) =
            (context.flags.test(larger == 0), shelves.borrow(counts[1 - larger] + 1)?);
        let kept = if let Some(mut own) = own {
            let cells = Cell::from_mut(&mut own[..]).as_slice_of_cells();
            deal(cells[..len].iter().map(Cell::get), cells, &mut moved, stays);
            own
        } else {
            let mut kept = shelves.borrow(counts[larger] + 1)?;
            let cells = Cell::from_mut(&mut kept[..]).as_slice_of_cells();
            deal(column.entries.iter().copied(), cells, &mut moved, stays);
            kept
        };
        let [left, right] = if larger == 0 { [kept, moved] } else { [moved, kept] };
        Ok([(left, counts[0]), (right, counts[1])].map(|(own, len)| Self {
            column,
            own: Some(own),
            len,
        }))
    }

    pub fn best_split(&self, query: Query, context: &Context) -> Result<Option<Split>> {
        let (entries, feature) = (self.entries(), self.column.feature);
        if !query.allowed[feature]
            || entries.first().map(|e| e.bin) == entries.last().map(|e| e.bin)
        {
            return Ok(None);
        }
        let is_summed_exactly = context.gradients.limbs.len() == 1;
        let seeks_best = context.is_plain() && !context.params.extra_trees;
        let channels = if seeks_best && is_summed_exactly && entries.len() > STRETCH {
            let Some(best) = best_stretch(entries, query.total, context) else { return Ok(None) };
            [Values::around(entries, best, query.total, context)?].into()
        } else {
            let all = |channel| Values::all(entries, &context.of_channel(channel));
            (0..context.channels.len()).map(all).collect::<Result<Channels<_>>>()?
        };
        best_split(&channels, [(feature, ())].into_iter(), query, context)
    }
}

/// Some of a node's entries, with the sums of the missing rows and of all the rows before them.
#[derive(Clone, Copy)]
struct Stretch {
    start: usize,
    missing: Pair,
    before: Pair,
}

/// The first stretch in which a value ends that has the greatest merit, if any has merit.
fn best_stretch(entries: &[Entry], total: Pair, context: &Context) -> Option<Stretch> {
    let pairs = context.gradients.by_row;
    let gaps = entries.iter().take_while(|entry| entry.bin == 0);
    let missing = gaps.fold(Pair::ZERO, |sum, entry| sum + pairs[entry.row as usize]);
    let (mut best, mut merit, mut before) = (None, 0.0, Pair::ZERO);
    let mut lefts = [Pair::ZERO; STRETCH];
    for start in (0..entries.len() - 1).step_by(STRETCH) {
        let stretch = Stretch { start, missing, before };
        let ends = running_sums(&entries[start..], pairs, &mut before, &mut lefts);
        let found = vectorized!(simd => {
            let judge = Judge::new(simd, context.regularization, total);
            best_merit(simd, &judge, [&lefts[..ends]; 2], missing)
        });
        if found > merit {
            (best, merit) = (Some(stretch), found);
        }
    }
    best
}

/// The running sums by distinct value in one channel.
struct Values<'a> {
    bins: Loan<'a, u32>,
    sums: Loan<'a, Pair>,
    len: usize,
    total: Pair,
}

impl<'a> Values<'a> {
    fn with_room(values: usize, context: &Context<'a>) -> Result<Self> {
        let (bins, sums) = (
            context.spares.listed_cells.borrow(values)?,
            context.spares.listed_sums.borrow(values)?,
        );
        Ok(Self { bins, sums, len: 0, total: Pair::ZERO })
    }

    /// Adds to the last value, or starts a new one, without a branch.
    #[inline(always)]
    fn extend(&mut self, parts: impl Iterator<Item = (u32, Pair)>) {
        let (bins, sums) = (&mut *self.bins, &mut *self.sums);
        let (mut len, mut total, mut last) = (0, Pair::ZERO, u32::MAX);
        for (bin, pair) in parts {
            len += usize::from(bin != last);
            (last, total) = (bin, total + pair);
            (bins[len - 1], sums[len - 1]) = (bin, total);
        }
        (self.len, self.total) = (len, total);
    }

    fn all(entries: &[Entry], context: &Context<'a>) -> Result<Self> {
        let (mut values, pairs) =
            (Self::with_room(entries.len(), context)?, context.gradients.by_row);
        values.extend(entries.iter().map(|entry| (entry.bin, pairs[entry.row as usize])));
        Ok(values)
    }

    /// The values of one stretch. Those before it, and those after, each count as one.
    fn around(
        entries: &[Entry],
        stretch: Stretch,
        total: Pair,
        context: &Context<'a>,
    ) -> Result<Self> {
        let (Stretch { start, missing, before }, pairs) = (stretch, context.gradients.by_row);
        let end = (start + STRETCH).min(entries.len() - 1);
        let inner = entries[start..end].iter().map(|entry| (entry.bin, pairs[entry.row as usize]));
        let after = inner.clone().fold(total - before, |rest, (_, pair)| rest - pair);
        let earlier = match entries[..start].last().map(|entry| entry.bin) {
            Some(bin @ 1..) if entries[0].bin == 0 => {
                [Some((0, missing)), Some((bin, before - missing))]
            }
            bin => [bin.map(|bin| (bin, before)), None],
        };
        let mut values = Self::with_room(STRETCH + 3, context)?;
        values
            .extend(earlier.into_iter().flatten().chain(inner).chain([(entries[end].bin, after)]));
        Ok(values)
    }
}

impl Source for Values<'_> {
    type Place = ();

    fn total(&self) -> Pair {
        self.total
    }

    fn sums<'s>(&'s self, (): (), _: &'s mut Vec<Pair>) -> Sums<'s> {
        Sums::Running(&self.sums[..self.len], Some(&self.bins[..self.len]))
    }
}
