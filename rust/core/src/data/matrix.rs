//! A borrowed table of features.

use ndarray::{ArrayView1, ArrayView2};

/// A two-dimensional array of any layout. NaN is missing.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// Single precision.
    F32(ArrayView2<'a, f32>),
    /// Double precision.
    F64(ArrayView2<'a, f64>),
}

/// The rows of a table that are in use, read in place.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    values: Values<'a>,
    kept: Option<&'a [u32]>,
}

impl<'a> Matrix<'a> {
    /// The rows of `values` numbered in `kept`, or all of them.
    pub fn new(values: Values<'a>, kept: Option<&'a [u32]>) -> Self {
        Self { values, kept }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.kept.map_or(self.shape().0, <[u32]>::len)
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.shape().1
    }

    fn shape(&self) -> (usize, usize) {
        match self.values {
            Values::F32(values) => values.dim(),
            Values::F64(values) => values.dim(),
        }
    }

    /// Fills `out` with a feature's values in consecutive rows.
    pub(crate) fn read(&self, feature: usize, start: usize, out: &mut [f64]) {
        self.gather(feature, start..start + out.len(), out);
    }

    /// Fills `out` with a feature's values in the given rows.
    pub(crate) fn gather(
        &self,
        feature: usize,
        rows: impl Iterator<Item = usize>,
        out: &mut [f64],
    ) {
        match self.values {
            Values::F32(values) => self.gather_from(values.column(feature), rows, out),
            Values::F64(values) => self.gather_from(values.column(feature), rows, out),
        }
    }

    fn gather_from<T: Copy + Into<f64>>(
        &self,
        column: ArrayView1<T>,
        rows: impl Iterator<Item = usize>,
        out: &mut [f64],
    ) {
        let cells = out.iter_mut().zip(rows);
        match self.kept {
            None => cells.for_each(|(out, row)| *out = column[row].into()),
            Some(kept) => cells.for_each(|(out, row)| *out = column[kept[row] as usize].into()),
        }
    }
}

/// An integer that orders as `value` does, with both zeros alike. Not for NaN.
#[inline(always)]
pub fn order_key(value: f64) -> i64 {
    flip_negative((value + 0.0).to_bits() as i64)
}

/// The value with a given [`order_key`].
#[inline(always)]
pub fn from_order_key(key: i64) -> f64 {
    f64::from_bits(flip_negative(key) as u64)
}

#[inline(always)]
fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}
