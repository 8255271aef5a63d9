//! The two passes of the exact finder over a node's sorted entries.

use std::cell::Cell;

use super::memory::prefetch;
use crate::data::Entry;
use crate::gradient::Pair;

const ROWS_AHEAD: usize = 32;

/// Deals entries into two lists, in order and without a branch. Each needs room for one extra.
#[inline(always)]
pub fn deal(
    entries: impl Iterator<Item = Entry>,
    kept: &[Cell<Entry>],
    moved: &mut [Entry],
    stays: impl Fn(Entry) -> bool,
) {
    let mut count = 0;
    for (done, entry) in entries.enumerate() {
        kept[count].set(entry);
        moved[done - count] = entry;
        count += usize::from(stays(entry));
    }
}

/// Adds up to `N` entries' pairs to `sum`, and notes that wherever a value ends. Counts those ends.
///
/// The last of `entries` is never added, since no value follows it.
#[inline(never)]
pub fn running_sums<const N: usize>(
    entries: &[Entry],
    pairs: &[Pair],
    sum: &mut Pair,
    ends: &mut [Pair; N],
) -> usize {
    let (mut count, mut running) = (0, *sum);
    let mut add = |entry: &Entry, next: &Entry| {
        running += pairs[entry.row as usize];
        ends[count % N] = running;
        count += usize::from(entry.bin != next.bin);
    };
    if let Some(entries) = entries.get(..N + ROWS_AHEAD) {
        for i in 0..N {
            prefetch(pairs, entries[i + ROWS_AHEAD].row as usize);
            add(&entries[i], &entries[i + 1]);
        }
    } else {
        entries.iter().zip(&entries[1..]).take(N).for_each(|(entry, next)| add(entry, next));
    }
    *sum = running;
    count
}
