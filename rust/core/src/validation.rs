//! Following a fit's progress on other rows.

use std::sync::Arc;

use crate::error::ensure;
use crate::predict::add_trees;
use crate::{Matrix, Program, Result, Targets, Threads, Tree};

/// The margins of a validation set, kept up to date round by round.
pub struct Validation {
    targets: Arc<Targets>,
    margins: Vec<f64>,
}

impl Validation {
    /// Starts from one intercept for each output.
    pub fn new(targets: Arc<Targets>, intercepts: &[f64]) -> Result<Self> {
        Ok(Self { margins: targets.initial_margins(intercepts)?, targets })
    }

    /// A rough estimate of the nanoseconds that a round takes.
    pub fn work(&self) -> usize {
        40 * self.margins.len()
    }

    /// Adds a round's trees, and returns the weighted mean of each result of `metrics`.
    pub fn update(
        &mut self,
        matrix: &Matrix,
        round: &[Arc<Tree>],
        metrics: &Program,
        threads: &Threads,
    ) -> Result<Vec<f64>> {
        let (rows, labels) = (matrix.rows(), self.targets.rows());
        ensure!(rows == labels, "a validation set has {rows} rows but {labels} labels");
        add_trees(round, matrix, &mut self.margins, threads)?;
        metrics.means(&self.margins, &self.targets, 1, threads)
    }
}
