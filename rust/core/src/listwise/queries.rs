//! Rows grouped by query.

use std::ops::Range;

use crate::Result;
use crate::data::order_key;
use crate::kernels::memory::{collect, zeroed};

/// Queries are handed to threads in lots of about this many rows, whatever the number of threads.
const LOT_ROWS: usize = 1024;

#[derive(Debug)]
pub struct Queries {
    /// Query by query, each one's rows in their given order.
    pub(super) rows: Vec<u32>,
    starts: Vec<usize>,
    /// Each query's number, among those of every process.
    pub(super) numbers: Vec<u32>,
}

impl Queries {
    /// `numbers` has each row's query.
    pub fn new(numbers: &[u32]) -> Result<Self> {
        let mut rows = collect(numbers.len(), 0..numbers.len() as u32)?;
        rows.sort_by_key(|&row| numbers[row as usize]);
        let mut starts = zeroed(1)?;
        for query in rows.chunk_by(|&a, &b| numbers[a as usize] == numbers[b as usize]) {
            starts.push(starts[starts.len() - 1] + query.len());
        }
        let firsts = &starts[..starts.len() - 1];
        let numbers =
            collect(firsts.len(), firsts.iter().map(|&start| numbers[rows[start] as usize]))?;
        Ok(Self { rows, starts, numbers })
    }

    /// Where a query's rows are among all.
    pub(super) fn span(&self, query: usize) -> Range<usize> {
        self.starts[query]..self.starts[query + 1]
    }

    pub(super) fn lots(&self) -> impl Iterator<Item = Range<usize>> {
        let (count, mut first) = (self.starts.len() - 1, 0);
        std::iter::from_fn(move || {
            let start = self.starts[..count].get(first)?;
            let end = self.starts[..count].partition_point(|later| *later < start + LOT_ROWS);
            Some(std::mem::replace(&mut first, end)..end)
        })
    }
}

/// Sets `ranked` to the positions of a query's `rows`, by falling score and then as given.
pub(super) fn rank(rows: &[u32], scores: &[f64], ranked: &mut Vec<i64>) {
    let key = |position: i64| !order_key(scores[rows[position as usize] as usize]);
    // Plain integers sort quickest, so positions stand in for the keys' last bits.
    let low = rows.len().next_power_of_two() as i64 - 1;
    ranked.clear();
    ranked.extend((0..rows.len() as i64).map(|position| key(position) & !low | position));
    ranked.sort_unstable();
    for close in ranked.chunk_by_mut(|a, b| a & !low == b & !low).filter(|run| run.len() > 1) {
        close.sort_by_key(|entry| key(entry & low));
    }
    ranked.iter_mut().for_each(|entry| *entry &= low);
}
