//! A feature sorted once, for the exact finder.

use super::cuts::{from_order_key, order_key};
use super::{Cuts, Matrix};
use crate::kernels::memory::{collect, extend, zeroed};
use crate::kernels::sorting::sort_rows;
use crate::random::Key;
use crate::{Result, Threads};

/// With fewer distinct values than one in this many rows, histograms are cheaper than sorted rows.
const MOST_ROWS_PER_VALUE: usize = 12;
const MISSING: i64 = i64::MIN;

/// A feature with a bin for each distinct value, after bin 0 for the missing ones.
pub struct SortedColumn {
    pub feature: usize,
    /// Every row, by ascending bin.
    pub order: Vec<u32>,
    /// Each row's bin.
    pub bins: Vec<u32>,
    pub has_gaps: bool,
}

impl SortedColumn {
    /// The column and its cuts; `None` if the feature is a category, or has few distinct values.
    pub fn if_varied(
        matrix: &Matrix,
        feature: usize,
        threads: &Threads,
    ) -> Result<Option<(Self, Cuts)>> {
        if matrix.levels(feature, threads)?.is_some() {
            return Ok(None);
        }
        let (zero, mut rows, mut values) = (matrix.zero(feature), Vec::new(), Vec::new());
        matrix.scan(&[(feature, zero)], threads, |_, more_rows, more_values| {
            extend(&mut rows, more_rows).and_then(|()| extend(&mut values, more_values))
        })?;
        if rows.len() * 4 < matrix.rows() || distinct(&values) * MOST_ROWS_PER_VALUE < matrix.rows()
        {
            return Ok(None);
        }
        let key = |value: f64| if value.is_nan() { MISSING } else { order_key(value) };
        let mut order =
            collect(matrix.rows(), (0..matrix.rows() as u32).map(|row| (key(zero), row)))?;
        rows.into_iter().zip(values).for_each(|(row, value)| order[row as usize].0 = key(value));
        sort_rows(&mut order, threads)?;
        Self::from_order(feature, &order, threads).map(Some)
    }

    fn from_order(feature: usize, order: &[(i64, u32)], threads: &Threads) -> Result<(Self, Cuts)> {
        let rows = order.len();
        let (mut values, mut bins) = (collect(rows, [])?, zeroed(rows)?);
        let mut last = MISSING;
        for &(key, row) in order {
            if std::mem::replace(&mut last, key) != key {
                threads.check()?;
                values.push(from_order_key(key));
            }
            bins[row as usize] = values.len() as u32;
        }
        values.shrink_to_fit();
        let has_gaps = order[0].0 == MISSING;
        let order = collect(rows, order.iter().map(|&(_, row)| row))?;
        Ok((Self { feature, order, bins, has_gaps }, Cuts::exact(values)))
    }
}

/// About how many distinct values there are, from how many slots their hashes fill.
fn distinct(values: &[f64]) -> usize {
    let slots = values.len().next_power_of_two().max(64);
    let mut bitmap = vec![0u64; slots / 64];
    for value in values {
        let slot = Key::new(value.to_bits()).below(slots as u64) as usize;
        bitmap[slot / 64] |= 1 << (slot % 64);
    }
    bitmap.iter().map(|word| word.count_ones() as usize).sum()
}
