//! The rows of a data set that one process holds, and how it pools what it knows with its peers.
//!
//! Every process runs the same fit on its own rows. Wherever that needs a fact about all the rows,
//! each puts in its part and all get the same result, so they stay in step without a leader.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, pod_collect_to_vec, try_cast_slice};

use crate::Result;
use crate::error::ensure;
use crate::kernels::memory::{extend, zeroed_matrix};
use crate::random::spread_sample;

/// Carries messages between numbered processes. Those from one sender arrive in order.
pub trait Link: Send + Sync {
    /// Returns without waiting for the message to be read.
    fn send(&self, to: usize, message: &[u8]) -> Result<()>;
    /// Waits for the next message from a process, and shows it to `read`.
    fn receive(&self, from: usize, read: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
}

/// The processes of one fit.
#[derive(Clone)]
pub struct Peers {
    /// The way to the others.
    pub link: Arc<dyn Link>,
    /// This one's number.
    pub rank: usize,
    /// How many there are.
    pub count: usize,
}

/// Some of a data set's rows. They are numbered from zero here, in their order among all.
pub struct Share {
    /// Each stretch's first number here, and its numbers among all.
    spans: Vec<(usize, Range<usize>)>,
    all_rows: usize,
    peers: Option<Peers>,
}

impl Share {
    /// All of so many rows.
    pub fn whole(rows: usize) -> Self {
        Self { spans: vec![(0, 0..rows)], all_rows: rows, peers: None }
    }

    /// Some stretches of rows, in order. The peers have all the others.
    pub fn new(spans: Vec<Range<usize>>, all_rows: usize, peers: Peers) -> Result<Self> {
        let ends = spans.iter().flat_map(|span| [span.start, span.end]).chain([all_rows]);
        ensure!(ends.is_sorted() && peers.rank < peers.count, "a share's rows must ascend");
        let numbered = spans.into_iter().scan(0, |rows, span| {
            *rows += span.len();
            Some((*rows - span.len(), span))
        });
        Ok(Self { spans: numbered.collect(), all_rows, peers: Some(peers) })
    }

    /// So many of these rows, beside those that each peer chooses. They are ordered by process.
    pub fn subset(&self, rows: usize) -> Result<Self> {
        let Some(peers) = self.peers.clone() else { return Ok(Self::whole(rows)) };
        let own = (0..peers.count).map(|rank| if rank == peers.rank { rows as f64 } else { 0.0 });
        let counts = self.sum(own.collect())?;
        let [first, all] =
            [peers.rank, peers.count].map(|end| counts[..end].iter().sum::<f64>() as usize);
        Self::new(std::iter::once(first..first + rows).collect(), all, peers)
    }

    /// The number of rows here.
    pub fn rows(&self) -> usize {
        self.spans.last().map_or(0, |(first, span)| first + span.len())
    }

    /// The number of rows everywhere.
    pub fn all_rows(&self) -> usize {
        self.all_rows
    }

    /// Whether other processes have some of the rows.
    pub fn has_peers(&self) -> bool {
        self.peers.is_some()
    }

    /// A row's number among all.
    #[inline(always)]
    pub fn number_of(&self, row: usize) -> usize {
        if self.peers.is_none() {
            return row;
        }
        let (first, span) = &self.spans[self.spans.partition_point(|span| span.0 <= row) - 1];
        span.start + row - first
    }

    /// For each row of a [`spread_sample`] of all, its number here if it is here.
    pub(crate) fn sampled_rows(&self, count: usize) -> impl Iterator<Item = Option<usize>> {
        spread_sample(self.all_rows, count).map(|number| {
            let (first, span) =
                self.spans.get(self.spans.partition_point(|s| s.1.end <= number))?;
            span.contains(&number).then(|| first + number - span.start)
        })
    }

    /// The values, which are made of floats, of a [`spread_sample`] of all the rows.
    pub(crate) fn sample<T: Pod>(&self, values: &[T], count: usize) -> Result<Vec<T>> {
        let own = self.sampled_rows(count).map(|row| row.map_or(T::zeroed(), |row| values[row]));
        self.sum(own.collect())
    }

    /// Every row's values, column by column, given those of the rows here.
    pub fn gather(&self, values: &[f64], columns: usize) -> Result<Vec<f64>> {
        let rows = self.rows();
        ensure!(values.len() == rows * columns, "there must be {columns} values for each row");
        let mut all = zeroed_matrix(self.all_rows, columns)?;
        for (all, own) in all.chunks_mut(self.all_rows.max(1)).zip(values.chunks(rows.max(1))) {
            for (first, span) in &self.spans {
                all[span.clone()].copy_from_slice(&own[*first..][..span.len()]);
            }
        }
        self.sum(all)
    }

    /// The sums over all processes of some values that are made of floats.
    pub(crate) fn sum<T: Pod>(&self, values: Vec<T>) -> Result<Vec<T>> {
        self.pool_each(values, |ours, theirs| {
            let ours: &mut [f64] = bytemuck::cast_slice_mut(std::slice::from_mut(ours));
            let theirs: &[f64] = cast_slice(std::slice::from_ref(theirs));
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours += theirs);
        })
    }

    /// Merges each value with every other process's in the same position.
    pub(crate) fn pool_each<T: Pod>(
        &self,
        mut values: Vec<T>,
        merge: impl Fn(&mut T, &T),
    ) -> Result<Vec<T>> {
        self.pool(&mut values, |ours, theirs| {
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| merge(ours, theirs));
            Ok(())
        })?;
        Ok(values)
    }

    /// Merges every process's values, in about log₂(processes) swaps. `merge` must be commutative.
    ///
    /// Partners differ in one bit of their rank, a different bit each time. Processes beyond the
    /// greatest power of two leave the work to a stand-in.
    pub(crate) fn pool<T: Pod>(
        &self,
        values: &mut Vec<T>,
        mut merge: impl FnMut(&mut Vec<T>, &[T]) -> Result<()>,
    ) -> Result<()> {
        let Some(&Peers { ref link, rank, count }) = self.peers.as_ref() else { return Ok(()) };
        let swappers = 1 << count.ilog2();
        if rank >= swappers {
            link.send(rank - swappers, cast_slice(values))?;
            values.clear();
            return receive(&**link, rank - swappers, |all| extend(values, all));
        }
        let extra = Some(rank + swappers).filter(|&extra| extra < count);
        if let Some(extra) = extra {
            receive(&**link, extra, |theirs| merge(values, theirs))?;
        }
        for partner in (0..count.ilog2()).map(|bit| rank ^ (1 << bit)) {
            link.send(partner, cast_slice(values))?;
            receive(&**link, partner, |theirs| merge(values, theirs))?;
        }
        extra.map_or(Ok(()), |extra| link.send(extra, cast_slice(values)))
    }
}

/// A message is copied only if it is not aligned.
fn receive<T: Pod>(
    link: &dyn Link,
    from: usize,
    mut read: impl FnMut(&[T]) -> Result<()>,
) -> Result<()> {
    link.receive(from, &mut |bytes| match try_cast_slice(bytes) {
        Ok(values) => read(values),
        Err(_) => read(&pod_collect_to_vec(bytes)),
    })
}
