//! What a model is fitted to, or judged against.

use ndarray::{ArrayView1, ArrayView2};

use crate::Result;
use crate::error::ensure;
use crate::gradient::ExactSum;
use crate::kernels::memory::{collect, prefetch_range, zeroed_matrix};

/// Each row's label, weight and offsets. With several outputs, a label is the number of a class.
#[derive(Debug)]
pub struct Targets {
    labels: Vec<f64>,
    weights: Option<Vec<f64>>,
    /// Output by output.
    offsets: Option<Vec<f64>>,
    outputs: usize,
    total_weight: f64,
}

impl Targets {
    /// Copies its arguments. `offsets` has a column for each output.
    pub fn new(
        labels: ArrayView1<f64>,
        weights: Option<ArrayView1<f64>>,
        offsets: Option<ArrayView2<f64>>,
        outputs: usize,
    ) -> Result<Self> {
        let rows = labels.len();
        let count = weights.map_or(rows, |weights| weights.len());
        ensure!(count == rows, "there are {rows} labels but {count} weights");
        ensure!(outputs > 0, "a model needs at least one output");
        let (needed, found) = ((rows, outputs), offsets.map_or((rows, outputs), |o| o.dim()));
        ensure!(found == needed, "offset must have shape {needed:?}, got {found:?}");

        let copy = |values: ArrayView1<f64>| collect(rows, values.iter().copied());
        let (labels, weights) = (copy(labels)?, weights.map(copy).transpose()?);
        let offsets = offsets.map(|o| collect(o.len(), o.t().iter().copied())).transpose()?;
        let total = |weights: &Vec<f64>| ExactSum::of(weights.iter().copied()).value();
        let total_weight = weights.as_ref().map_or(rows as f64, total);
        Ok(Self { labels, weights, offsets, outputs, total_weight })
    }

    /// The margins before any tree: all of the first output's, then the second's, and so on.
    pub fn initial_margins(&self, intercepts: &[f64]) -> Result<Vec<f64>> {
        let (rows, outputs) = (self.rows(), self.outputs);
        ensure!(
            intercepts.len() == outputs,
            "{outputs} outputs need as many intercepts, got {intercepts:?}"
        );
        let mut margins = zeroed_matrix(rows, outputs)?;
        margins.chunks_mut(rows.max(1)).zip(intercepts).for_each(|(margins, &i)| margins.fill(i));
        margins.iter_mut().zip(self.offsets.iter().flatten()).for_each(|(m, offset)| *m += offset);
        Ok(margins)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    /// The number of margins for each row.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The sum of the weights.
    pub fn total_weight(&self) -> f64 {
        self.total_weight
    }

    /// The weighted mean label, or with several outputs each class's share of the weight.
    pub fn means(&self) -> Vec<f64> {
        let mut sums: Vec<_> = (0..self.outputs).map(|_| ExactSum::default()).collect();
        for (row, &label) in self.labels.iter().enumerate() {
            if self.outputs == 1 {
                sums[0].add(label * self.weight(row));
            } else if let Some(sum) = sums.get_mut(label as usize) {
                sum.add(self.weight(row));
            }
        }
        sums.iter().map(|sum| sum.value() / self.total_weight).collect()
    }

    #[inline(always)]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub(crate) fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    /// Fills `out` with one output's labels from row `start` on: one-hot, for classes.
    #[inline(always)]
    pub(crate) fn read(&self, output: usize, start: usize, out: &mut [f64]) {
        let labels = &self.labels[start..][..out.len()];
        if self.outputs == 1 {
            prefetch_range(labels, out.len()..2 * out.len());
            return out.copy_from_slice(labels);
        }
        for (out, &label) in out.iter_mut().zip(labels) {
            *out = f64::from(label == output as f64);
        }
    }
}
