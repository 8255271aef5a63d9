//! Applying a split to binned rows.

use super::sparse::ListedColumn;
use super::{Cuts, Panel, Run};
use crate::kernels::accumulate::RowMajor;
use crate::kernels::search::gallop;
use crate::kernels::vectorized;
use crate::model::{Rule, Test};

/// The bins that go left.
enum BinSet {
    Range { first: u32, len: u32 },
    Bitmap(Vec<u64>),
}

impl BinSet {
    fn new(rule: &Rule, cuts: &Cuts) -> Self {
        match &rule.test {
            Test::Below(threshold) => {
                let first = u32::from(cuts.has_missing && !rule.missing_left);
                let end = 1 + cuts.edges.partition_point(|edge| edge < threshold) as u32;
                Self::Range { first, len: end - first }
            }
            Test::Among(levels) => {
                let mut bitmap = vec![0; cuts.bins().div_ceil(64)];
                let bins = levels.iter().map(|&level| level as usize + 1);
                for bin in bins.chain(rule.missing_left.then_some(0)) {
                    bitmap[bin / 64] |= 1 << (bin % 64);
                }
                Self::Bitmap(bitmap)
            }
        }
    }

    #[inline(always)]
    fn contains(&self, bin: u32) -> bool {
        match self {
            Self::Range { first, len } => bin.wrapping_sub(*first) < *len,
            Self::Bitmap(bitmap) => has_bit(bitmap, bin),
        }
    }
}

#[inline(always)]
fn has_bit(bitmap: &[u64], bit: u32) -> bool {
    bitmap[bit as usize / 64] >> (bit % 64) & 1 == 1
}

/// Tells which rows go left.
pub struct Router<'a>(Route<'a>);

enum Route<'a> {
    ByteRange {
        codes: &'a [u8],
        first: u8,
        last: u8,
    },
    ByteTable {
        codes: &'a [u8],
        goes_left: Box<[u8; 256]>,
    },
    /// Row `i`'s code is `codes[i * stride]`.
    Strided {
        codes: &'a [u8],
        stride: usize,
        goes_left: Box<[u8; 256]>,
    },
    Words(&'a [u32], BinSet),
    Listed(&'a ListedColumn, BinSet),
}

impl<'a> Router<'a> {
    /// The router for a rule whose feature has these cuts, and is in this column of this panel.
    pub(super) fn new(rule: &Rule, cuts: &Cuts, panel: &'a Panel, column: usize) -> Self {
        Self(match (panel, BinSet::new(rule, cuts)) {
            (Panel::Sorted(columns), lefts) => Route::Words(&columns[column].bins, lefts),
            (Panel::Sparse(panel), lefts) => match &panel.columns[column] {
                column if column.bins.is_empty() => Route::Listed(column, lefts),
                column => Route::Words(&column.bins, lefts),
            },
            (Panel::Bytes(panel), BinSet::Range { first, len })
                if panel.columns[column].is_plain && panel.has_columns() =>
            {
                let codes = &panel.columns[column].codes;
                Route::ByteRange { codes, first: first as u8, last: (first + len - 1) as u8 }
            }
            (Panel::Bytes(panel), lefts) => {
                let (position, column) = (column, &panel.columns[column]);
                let mut goes_left = Box::new([0; 256]);
                let member = column.members.iter().filter(|m| m.feature == rule.feature as usize);
                for (goes_left, &bin) in
                    goes_left.iter_mut().zip(member.flat_map(|m| &m.bin_of_code))
                {
                    *goes_left = lefts.contains(bin.into()).into();
                }
                if panel.has_columns() {
                    Route::ByteTable { codes: &column.codes, goes_left }
                } else {
                    let RowMajor { bins, stride } = panel.by_row.view();
                    Route::Strided { codes: &bins[position..], stride, goes_left }
                }
            }
        })
    }

    /// Sets a mark to 1 if its row goes left, and else to 0. Rows are ascending offsets from `base`.
    pub fn mark(&self, base: u32, offsets: &[u16], marks: &mut [u8]) {
        match &self.0 {
            &Route::ByteRange { codes, first, last } => {
                look_up(&codes[base as usize..], offsets, marks, |code| code);
                vectorized!(for mark in marks {
                    *mark = (mark.wrapping_sub(first) <= last - first).into();
                });
            }
            Route::ByteTable { codes, goes_left } => {
                look_up(&codes[base as usize..], offsets, marks, |code| {
                    goes_left[usize::from(code)]
                });
            }
            Route::Strided { codes, stride, goes_left } => {
                let shard = &codes[base as usize * stride..];
                mark_each(offsets, marks, |offset| {
                    goes_left[usize::from(shard[usize::from(offset) * stride])]
                });
            }
            Route::Words(bins, lefts) => match lefts {
                &BinSet::Range { first, len } => {
                    look_up(&bins[base as usize..], offsets, marks, move |bin| {
                        (bin.wrapping_sub(first) < len).into()
                    });
                }
                BinSet::Bitmap(bitmap) => look_up(&bins[base as usize..], offsets, marks, |bin| {
                    has_bit(bitmap, bin).into()
                }),
            },
            Route::Listed(column, lefts) => mark_listed(column, lefts, base, offsets, marks),
        }
    }
}

/// Rows are scattered in memory. In a loop this short, many loads are in flight at once.
#[inline(always)]
fn look_up<B: Copy>(shard: &[B], offsets: &[u16], marks: &mut [u8], mark: impl Fn(B) -> u8) {
    if let &[first, .., last] = offsets
        && usize::from(last - first) + 1 == offsets.len()
    {
        let consecutive = &shard[usize::from(first)..];
        return marks.iter_mut().zip(consecutive).for_each(|(out, &bin)| *out = mark(bin));
    }
    match shard.first_chunk::<{ Run::MOST_ROWS }>() {
        // No offset can be out of these bounds, so none is checked.
        Some(whole) => mark_each(offsets, marks, |offset| mark(whole[usize::from(offset)])),
        None => mark_each(offsets, marks, |offset| mark(shard[usize::from(offset)])),
    }
}

#[inline(always)]
fn mark_each(offsets: &[u16], marks: &mut [u8], mark: impl Fn(u16) -> u8) {
    let (groups, last_offsets) = offsets.as_chunks::<8>();
    let (mark_groups, last_marks) = marks.as_chunks_mut::<8>();
    for (marks, offsets) in mark_groups.iter_mut().zip(groups) {
        for i in 0..8 {
            marks[i] = mark(offsets[i]);
        }
    }
    for (out, &offset) in last_marks.iter_mut().zip(last_offsets) {
        *out = mark(offset);
    }
}

/// Intersects the rows with the column's entries, at a cost that follows the fewer of the two.
fn mark_listed(
    column: &ListedColumn,
    lefts: &BinSet,
    base: u32,
    offsets: &[u16],
    marks: &mut [u8],
) {
    marks.fill(lefts.contains(column.usual_bin).into());
    let row = |offset: u16| base + u32::from(offset);
    let (mut entries, mut done) = (&*column.entries, 0);
    while let Some(&offset) = offsets.get(done) {
        entries = &entries[gallop(entries, |entry| entry.row < row(offset))..];
        let Some(entry) = entries.first() else { break };
        if entry.row == row(offset) {
            marks[done] = lefts.contains(entry.bin).into();
            done += 1;
        } else {
            done += gallop(&offsets[done..], |&offset| row(offset) < entry.row);
        }
    }
}
