//! A feature sorted once, for the exact finder.

use bytemuck::Zeroable;

use super::matrix::{from_order_key, order_key};
use super::{Cuts, Matrix};
use crate::kernels::memory::{collect, zeroed};
use crate::{Result, Threads};

/// Longer lists are halved first, so that no single sort is long enough to delay an interrupt.
const LONGEST_SORT: usize = 1 << 21;

/// One row's place in a sorted feature.
#[derive(Clone, Copy, Debug, Zeroable)]
pub struct Entry {
    pub row: u32,
    pub bin: u32,
}

/// A feature with a bin for each distinct value, after bin 0 for the missing ones.
pub struct SortedColumn {
    pub feature: usize,
    /// Every row, by ascending bin.
    pub entries: Vec<Entry>,
    /// Each row's bin.
    pub bins: Vec<u32>,
}

impl SortedColumn {
    /// The column, and cuts whose edges are its distinct values.
    pub fn new(matrix: &Matrix, feature: usize, threads: &Threads) -> Result<(Self, Cuts)> {
        const MISSING: i64 = i64::MIN;
        let rows = matrix.rows();
        let mut values = zeroed::<f64>(rows)?;
        matrix.read(feature, 0, &mut values);
        let keys = values.into_iter().map(|v| if v.is_nan() { MISSING } else { order_key(v) });
        let mut order = collect(rows, keys.zip(0u32..))?;
        sort(&mut order, threads)?;

        let (mut edges, mut entries) = (collect(rows, [])?, collect(rows, [])?);
        let mut bins = zeroed(rows)?;
        let mut last = MISSING;
        for (key, row) in order {
            if std::mem::replace(&mut last, key) != key {
                threads.check()?;
                edges.push(from_order_key(key));
            }
            let bin = edges.len() as u32;
            entries.push(Entry { row, bin });
            bins[row as usize] = bin;
        }
        edges.shrink_to_fit();
        Ok((Self { feature, entries, bins }, Cuts { edges, has_missing: true }))
    }
}

fn sort(order: &mut [(i64, u32)], threads: &Threads) -> Result<()> {
    threads.descend(order.len(), order, |part| {
        if part.len() <= LONGEST_SORT {
            part.sort_unstable_by_key(|&(key, _)| key);
            return Ok(vec![]);
        }
        let (lower, _, upper) = part.select_nth_unstable_by_key(part.len() / 2, |&(key, _)| key);
        Ok(vec![lower, upper])
    })
}
