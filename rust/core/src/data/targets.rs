//! What a model is fitted to, or judged against.

use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2};

use once_cell::race::OnceBox;

use crate::error::ensure;
use crate::gradient::{ExactSum, exact_total};
use crate::kernels::memory::{collect, prefetch_range, zeroed_matrix};
use crate::listwise::Queries;
use crate::{Error, Result, Share};

/// What a row's labels are to its outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Labels {
    /// All outputs have the first.
    Shared,
    /// Each has its own.
    PerOutput,
    /// The label is the number of the output that gets 1, while the others get 0.
    OneHot,
}

/// Each row's labels, weight and offsets.
pub struct Targets {
    /// Column by column.
    labels: Vec<f64>,
    meaning: Labels,
    columns: usize,
    rows: usize,
    share: Arc<Share>,
    weights: Option<Vec<f64>>,
    /// Output by output.
    offsets: Option<Vec<f64>>,
    outputs: usize,
    total_weight: f64,
    has_zero_weights: bool,
    queries: Option<Queries>,
    /// The labels and weights of every process, once they have been needed.
    gathered: OnceBox<Targets>,
}

impl Targets {
    /// Copies its arguments. `offsets` has a column for each output.
    pub fn new(
        (labels, meaning): (ArrayView2<f64>, Labels),
        weights: Option<ArrayView1<f64>>,
        offsets: Option<ArrayView2<f64>>,
        outputs: usize,
        share: Arc<Share>,
    ) -> Result<Self> {
        let (rows, columns) = labels.dim();
        ensure!(rows == share.rows(), "there are {rows} labels for {} rows", share.rows());
        ensure!(
            columns >= if meaning == Labels::PerOutput { outputs } else { 1 },
            "y lacks columns"
        );
        let count = weights.map_or(rows, |weights| weights.len());
        ensure!(count == rows, "there are {rows} labels but {count} weights");
        ensure!(outputs > 0, "a model needs at least one output");
        let (needed, found) = ((rows, outputs), offsets.map_or((rows, outputs), |o| o.dim()));
        ensure!(found == needed, "offset must have shape {needed:?}, got {found:?}");

        let copy = |values: ArrayView1<f64>| collect(rows, values.iter().copied());
        let by_column = |values: ArrayView2<f64>| {
            let mut all = collect(values.len(), [])?;
            values.columns().into_iter().for_each(|column| all.extend(column));
            Ok(all)
        };
        let (labels, weights) = (by_column(labels)?, weights.map(copy).transpose()?);
        let offsets = offsets.map(by_column).transpose()?;
        let total = |weights: &Vec<f64>| exact_total(weights, None, &share);
        let total_weight = weights.as_ref().map_or(Ok(share.all_rows() as f64), total)?;
        let has_zero_weights = weights.iter().flatten().any(|&weight| weight == 0.0);
        Ok(Self {
            labels,
            meaning,
            columns,
            rows,
            share,
            gathered: OnceBox::new(),
            weights,
            offsets,
            outputs,
            total_weight,
            has_zero_weights,
            queries: None,
        })
    }

    /// Groups the rows. `numbers` has each one's query.
    pub fn with_queries(self, numbers: &[u32]) -> Result<Self> {
        ensure!(numbers.len() == self.rows, "qid must have a value for each row");
        Ok(Self { queries: Some(Queries::new(numbers)?), ..self })
    }

    /// Which of all the rows these are.
    pub fn share(&self) -> &Share {
        &self.share
    }

    /// The labels and weights of all the rows, in every process.
    pub(crate) fn gathered(&self) -> Result<&Self> {
        self.gathered.get_or_try_init(|| {
            let (share, rows) = (&self.share, self.share.all_rows());
            Ok(Box::new(Self {
                labels: share.gather(&self.labels, self.columns)?,
                weights: self.weights().map(|weights| share.gather(weights, 1)).transpose()?,
                rows,
                share: Arc::new(Share::whole(rows)),
                offsets: None,
                queries: None,
                gathered: OnceBox::new(),
                ..*self
            }))
        })
    }

    pub(crate) fn has_queries(&self) -> bool {
        self.queries.is_some()
    }

    pub(crate) fn queries(&self) -> Result<&Queries> {
        self.queries.as_ref().ok_or_else(|| Error::Invalid("ranking needs qid".into()))
    }

    pub(crate) fn meaning(&self) -> Labels {
        self.meaning
    }

    /// The weights, if some are zero. Such rows are held out: they only follow the splits.
    pub(crate) fn weights_with_zeros(&self) -> Option<&[f64]> {
        self.weights().filter(|_| self.has_zero_weights)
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
        self.rows
    }

    /// The number of margins for each row.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// Each output's weighted mean label.
    pub fn means(&self) -> Result<Vec<f64>> {
        let mut sums: Vec<_> = (0..self.outputs).map(|_| ExactSum::default()).collect();
        if self.meaning == Labels::OneHot {
            for (row, &label) in self.column(0).iter().enumerate() {
                sums.get_mut(label as usize).into_iter().for_each(|sum| sum.add(self.weight(row)));
            }
        } else {
            for (output, sum) in sums.iter_mut().enumerate() {
                let labels = self.column(if self.meaning == Labels::Shared { 0 } else { output });
                sum.add_all(labels, self.weights());
            }
        }
        self.means_of(sums)
    }

    /// The means over all rows, given weighted sums over these.
    pub(crate) fn means_of(&self, sums: Vec<ExactSum>) -> Result<Vec<f64>> {
        let sums = ExactSum::values_of_all(sums, &self.share)?;
        Ok(sums.into_iter().map(|sum| sum / self.total_weight).collect())
    }

    #[inline(always)]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// One column of labels, or else the last.
    pub(crate) fn column(&self, column: usize) -> &[f64] {
        let column = column.min(self.columns - 1);
        &self.labels[column * self.rows..][..self.rows]
    }

    pub(crate) fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    /// Fills `out` with one output's labels from row `start` on.
    #[inline(always)]
    pub(crate) fn read(&self, output: usize, start: usize, out: &mut [f64]) {
        let column = if self.meaning == Labels::PerOutput { output } else { 0 };
        let labels = &self.column(column)[start..][..out.len()];
        if self.meaning != Labels::OneHot {
            prefetch_range(labels, out.len()..2 * out.len());
            return out.copy_from_slice(labels);
        }
        for (out, &label) in out.iter_mut().zip(labels) {
            *out = f64::from(label == output as f64);
        }
    }
}
