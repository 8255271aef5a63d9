//! Applying a split to binned rows.

use super::Run;

/// A feature's bin for each row.
#[derive(Clone, Copy)]
pub enum BinColumn<'a> {
    /// Runs on for a whole shard past the last row, so that any offset is within bounds.
    Bytes(&'a [u8]),
    Words(&'a [u32]),
}

/// Sends a range of one feature's bins left.
#[derive(Clone, Copy)]
pub struct Router<'a> {
    pub(super) column: BinColumn<'a>,
    pub(super) first_left: u32,
    /// The number of bins that go left; at least one.
    pub(super) lefts: u32,
}

impl Router<'_> {
    #[inline(always)]
    pub fn goes_left(&self, row: usize) -> bool {
        self.is_left(match self.column {
            BinColumn::Bytes(bins) => bins[row].into(),
            BinColumn::Words(bins) => bins[row],
        })
    }

    /// The rows that go left, and the others.
    pub fn split(self, run: Run<'_>) -> [Run<'_>; 2] {
        let base = run.base as usize;
        if let BinColumn::Bytes(bins) = self.column {
            let left_bins = self.first_left as u8..=(self.first_left + self.lefts - 1) as u8;
            return run.split_by_key(shard_bin(bins, base), left_bins);
        }
        run.split(move |offset| self.goes_left(base + usize::from(offset)))
    }

    /// Calls `visit` with each offset of the run, and whether it goes left.
    #[inline(always)]
    pub fn for_each(self, run: &Run, mut visit: impl FnMut(u16, bool)) {
        let (base, offsets) = (run.base as usize, run.offsets.iter().copied());
        if let BinColumn::Bytes(bins) = self.column {
            let bin = shard_bin(bins, base);
            return offsets.for_each(|offset| visit(offset, self.is_left(bin(offset).into())));
        }
        offsets.for_each(|offset| visit(offset, self.goes_left(base + usize::from(offset))));
    }

    #[inline(always)]
    fn is_left(&self, bin: u32) -> bool {
        bin.wrapping_sub(self.first_left) < self.lefts
    }
}

/// Looks up the bin at an offset from `base`, with no bounds check.
#[inline(always)]
fn shard_bin(bins: &[u8], base: usize) -> impl Fn(u16) -> u8 {
    let shard: &[u8; 1 << 16] = bins[base..].first_chunk().expect("columns are padded");
    move |offset| shard[usize::from(offset)]
}
