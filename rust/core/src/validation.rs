//! Following a fit's progress on other rows.

use std::sync::Arc;

use crate::data::row_blocks;
use crate::error::ensure;
use crate::gradient::{ExactSum, Machine};
use crate::predict::{BLOCK_ROWS, Forest};
use crate::trainer::initial_margins;
use crate::{Matrix, Program, Result, Schema, Targets, Threads, Tree};

/// The margins of a validation set, kept up to date round by round.
pub struct Validation {
    targets: Arc<Targets>,
    margins: Vec<f64>,
}

impl Validation {
    /// Starts from one intercept for each output.
    pub fn new(targets: Arc<Targets>, intercepts: &[f64]) -> Result<Self> {
        Ok(Self { margins: initial_margins(intercepts, &targets)?, targets })
    }

    /// A rough estimate of the nanoseconds that a round takes.
    pub fn work(&self) -> usize {
        40 * self.margins.len()
    }

    /// Adds a round's trees, and returns the weighted mean of each result of `metrics`.
    pub fn update(
        &mut self,
        matrix: &Matrix,
        schema: &Schema,
        round: &[Arc<Tree>],
        metrics: &Program,
        threads: &Threads,
    ) -> Result<Vec<f64>> {
        let (targets, work) = (&*self.targets, self.work());
        let (rows, count) = (targets.rows(), metrics.results());
        let (found, expected) = ((matrix.rows(), matrix.features()), (rows, schema.columns.len()));
        ensure!(found == expected, "a validation set must have shape {expected:?}, got {found:?}");
        let forest = Forest::new(round, schema);
        let start = || {
            let machine = Machine::new(metrics, targets.outputs(), rows)?;
            Ok((forest.keys(rows)?, machine, vec![ExactSum::default(); count]))
        };
        let blocks = row_blocks(&mut self.margins, rows, BLOCK_ROWS);
        let parts =
            threads.fold(work, blocks, start, |(keys, machine, sums), (first, mut margins)| {
                forest.load(matrix, first, margins[0].len(), keys);
                forest.add_to(keys, &mut margins);
                let margins: Vec<&[f64]> = margins.into_iter().map(|margins| &*margins).collect();
                machine.run(&margins, Some((targets, first)), |block| {
                    for (metric, sum) in sums.iter_mut().enumerate() {
                        let losses = block.result(metric, 0).iter().zip(first + block.start..);
                        losses.for_each(|(loss, row)| sum.add(loss * targets.weight(row)));
                    }
                });
                Ok(())
            })?;
        let mean = |metric: usize| {
            let mut sum = ExactSum::default();
            for (.., sums) in &parts {
                sum.merge(&sums[metric]);
            }
            sum.value() / targets.total_weight()
        };
        Ok((0..count).map(mean).collect())
    }
}
