//! The rows in a node.
//!
//! The table is cut into shards of consecutive rows, and a node holds a run of row numbers from
//! each. Runs are partitioned in place and independently, so threads need no counting pass and
//! no copy. Sums are exact, so how the table is sharded never shows in the model.

use std::cell::RefCell;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::Router;
use crate::kernels::partition::partition_marked;
use crate::kernels::vectorized;
use crate::pool::Few;
use crate::{Result, Threads};

const LEAST_SHARD_ROWS: usize = 4096;

/// A shard length that gives every thread the same number of shards, if there are rows enough.
pub fn shard_rows(rows: usize, threads: &Threads) -> usize {
    let shards = rows.div_ceil(Run::MOST_ROWS).next_multiple_of(threads.limit());
    rows.div_ceil(shards.min(rows / LEAST_SHARD_ROWS).max(1))
}

/// How a row counts towards the tree being grown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its gradient is summed in packed form.
    Packed,
    /// Its gradient is summed at full width.
    Wide,
    /// Left out by `subsample`. It follows the splits only to learn its leaf.
    Unsampled,
}

/// Ascending rows of one shard and one role.
pub struct Run<'a> {
    /// The shard's first row.
    pub base: u32,
    pub role: Role,
    /// Counted from `base`.
    pub offsets: &'a mut [u16],
}

impl<'a> Run<'a> {
    pub const MOST_ROWS: usize = 1 << 16;

    /// Every row of the shard that starts at `base`, written into `offsets`.
    pub fn whole_shard(base: usize, role: Role, offsets: &'a mut [u16]) -> Self {
        offsets.iter_mut().enumerate().for_each(|(i, offset)| *offset = i as u16);
        Self { base: base as u32, role, offsets }
    }

    #[inline(always)]
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = usize> {
        let base = self.base as usize;
        self.offsets.iter().map(move |&offset| base + usize::from(offset))
    }

    /// Its rows, if they are consecutive.
    pub fn as_range(&self) -> Option<Range<usize>> {
        let (first, last) = (self.rows().next()?, self.rows().next_back()?);
        (last - first + 1 == self.offsets.len()).then_some(first..last + 1)
    }

    /// The rows whose offset passes `goes_left`, and the others.
    pub fn split(self, goes_left: impl Fn(u16) -> bool) -> [Self; 2] {
        self.split_marked(|offsets, marks| {
            marks
                .iter_mut()
                .zip(offsets)
                .for_each(|(mark, &offset)| *mark = goes_left(offset).into());
        })
    }

    fn split_marked(self, mark: impl Fn(&[u16], &mut [u8])) -> [Self; 2] {
        thread_local! {
            static SPARE: RefCell<Vec<u16>> = RefCell::new(vec![0; Run::MOST_ROWS]);
        }
        let Self { base, role, offsets } = self;
        let lefts = SPARE.with_borrow_mut(
            |spare| vectorized!(simd => partition_marked(simd, offsets, spare, mark)),
        );
        <[_; 2]>::from(offsets.split_at_mut(lefts)).map(|offsets| Self { base, role, offsets })
    }
}

/// The runs that make up a node, none of them empty.
#[derive(Default)]
pub struct Rows<'a> {
    pub runs: SmallVec<[Run<'a>; 4]>,
}

impl<'a> Rows<'a> {
    pub fn new(runs: impl IntoIterator<Item = Run<'a>>) -> Self {
        Self { runs: runs.into_iter().filter(|run| !run.offsets.is_empty()).collect() }
    }

    /// The runs that count towards the tree.
    pub fn sampled(&self) -> impl Iterator<Item = &Run<'a>> {
        self.runs.iter().filter(|run| run.role != Role::Unsampled)
    }

    /// The other runs.
    pub fn unsampled(&self) -> impl Iterator<Item = &Run<'a>> {
        self.runs.iter().filter(|run| run.role == Role::Unsampled)
    }

    /// The number of rows that count towards the tree.
    pub fn count(&self) -> usize {
        self.sampled().map(|run| run.offsets.len()).sum()
    }

    /// The left and the right child's rows.
    pub fn split(self, router: &Router, threads: &Threads) -> Result<[Self; 2]> {
        let work = self.runs.iter().map(|run| run.offsets.len()).sum();
        let halves = threads.map(work, self.runs.into_iter(), |run| {
            let base = run.base;
            Ok(run.split_marked(|offsets, marks| router.mark(base, offsets, marks)))
        })?;
        let mut sides = [Self::default(), Self::default()];
        for runs in halves {
            for (side, run) in sides.iter_mut().zip(runs).filter(|(_, run)| !run.offsets.is_empty())
            {
                side.runs.push(run);
            }
        }
        Ok(sides)
    }

    /// The sampled rows, in batches of one role and of at most `most` rows.
    ///
    /// A batch is closed at the end of a shard once it has `least` rows.
    pub fn batches(&self, least: usize, most: usize) -> Few<RowBatch<'_>> {
        let mut batches: Few<RowBatch> = Few::new();
        for role in [Role::Packed, Role::Wide] {
            for run in self.runs.iter().filter(|run| run.role == role) {
                let even_len = run.offsets.len().div_ceil(run.offsets.len().div_ceil(most));
                for piece in run.offsets.chunks(even_len) {
                    match batches.last_mut() {
                        Some(open)
                            if open.role == role && open.len < least.min(most - piece.len()) =>
                        {
                            open.len += piece.len();
                            open.pieces.push((run.base, piece));
                        }
                        _ => batches.push(RowBatch {
                            role,
                            len: piece.len(),
                            pieces: smallvec![(run.base, piece)],
                        }),
                    }
                }
            }
        }
        batches
    }
}

/// Rows that one thread adds to a histogram in one go.
pub struct RowBatch<'a> {
    pub role: Role,
    pub len: usize,
    pieces: Few<(u32, &'a [u16])>,
}

impl RowBatch<'_> {
    pub fn numbers(&self) -> Vec<u32> {
        let mut numbers = Vec::with_capacity(self.len);
        vectorized!(for &(base, offsets) in &self.pieces {
            numbers.extend(offsets.iter().map(|&offset| base + u32::from(offset)));
        });
        numbers
    }
}
