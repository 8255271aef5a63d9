//! Following a fit's progress on other rows.

use std::sync::Arc;

use serde::Deserialize;

use crate::data::{Role, Rows, Run, row_blocks, shard_rows};
use crate::error::ensure;
use crate::kernels::memory::zeroed;
use crate::listwise::Measure;
use crate::model::Kind;
use crate::predict::{add_trees, add_trees_to_batch};
use crate::{Bins, Matrix, Program, Result, Targets, Threads, Tree};

/// What a set is judged by.
#[derive(Clone, Deserialize)]
pub struct Metrics {
    /// Each result is averaged over the rows.
    means: Program,
    measures: Vec<Measure>,
    /// Gives the scores for all measures but Cox's.
    link: Program,
}

impl Metrics {
    /// The means, and then the measures, of margins that are output by output.
    pub fn of(&self, margins: &[f64], targets: &Targets, threads: &Threads) -> Result<Vec<f64>> {
        let (mut values, mut scores) =
            (self.means.means(margins, targets, 1, threads)?, None::<Vec<f64>>);
        for measure in &self.measures {
            let scores = match (measure, &mut scores) {
                (Measure::Cox, _) => margins,
                (_, Some(scores)) => scores,
                (_, none) => none.insert(self.scores(margins, targets.outputs(), threads)?),
            };
            values.push(measure.of(scores, targets, threads)?);
        }
        Ok(values)
    }

    /// The margins after the link.
    pub fn scores(&self, margins: &[f64], outputs: usize, threads: &Threads) -> Result<Vec<f64>> {
        self.link.map(margins, outputs, threads)
    }
}

/// How a set's rows meet new trees.
#[derive(Clone, Copy)]
pub enum Route<'a> {
    /// They are scored as any table is.
    Table(&'a Matrix<'a>),
    /// They were binned once by the training cuts, which is several times quicker.
    Bins(&'a Bins),
    /// They are these rows of the training table, with weight zero, whose margins are given.
    HeldOut(&'a [u32], &'a [f64]),
    /// They are the training rows, whose margins are given.
    Training(&'a [f64]),
}

/// The margins of a validation set, kept up to date round by round.
pub struct Validation {
    targets: Arc<Targets>,
    margins: Vec<f64>,
    offsets: Vec<u16>,
}

impl Validation {
    /// Starts from one intercept for each output.
    pub fn new(targets: Arc<Targets>, intercepts: &[f64]) -> Result<Self> {
        Ok(Self {
            margins: targets.initial_margins(intercepts)?,
            offsets: zeroed(targets.rows())?,
            targets,
        })
    }

    /// A rough estimate of the nanoseconds that a round takes.
    pub fn work(&self) -> usize {
        20 * self.margins.len()
    }

    /// Output by output.
    pub fn margins(&self) -> &[f64] {
        &self.margins
    }

    /// Adds some trees to the rows from `first_row` on.
    pub fn catch_up(
        &mut self,
        trees: &[Arc<Tree>],
        matrix: &Matrix,
        first_row: usize,
        threads: &Threads,
    ) -> Result<()> {
        add_trees_to_batch(
            trees,
            matrix,
            &mut self.margins,
            (first_row, self.targets.rows()),
            threads,
        )
    }

    /// Adds some trees.
    pub fn update(&mut self, route: Route, trees: &[Arc<Tree>], threads: &Threads) -> Result<()> {
        let (rows, outputs) = (self.targets.rows(), self.targets.outputs());
        let found = match route {
            Route::Table(matrix) => matrix.rows(),
            Route::Bins(bins) => bins.rows,
            Route::HeldOut(held, _) => held.len(),
            Route::Training(margins) => margins.len() / outputs,
        };
        ensure!(found == rows, "a validation set has {found} rows but {rows} labels");
        match route {
            _ if rows == 0 => {}
            Route::Table(matrix) => add_trees(trees, matrix, &mut self.margins, threads)?,
            Route::Bins(bins) => {
                let len = shard_rows(rows, threads);
                let shards =
                    row_blocks(&mut self.margins, rows, len).zip(self.offsets.chunks_mut(len));
                threads.map(5 * rows * trees.len(), shards, |((base, mut margins), offsets)| {
                    trees.iter().try_for_each(|tree| {
                        let all = Rows::new([Run::whole_shard(base, Role::Wide, offsets)]);
                        add_tree(tree, bins, all, &mut margins[tree.output()..])
                    })
                })?;
            }
            Route::Training(margins) => self.margins.copy_from_slice(margins),
            Route::HeldOut(held, all) => {
                for (margins, all) in
                    self.margins.chunks_mut(rows).zip(all.chunks(all.len() / outputs))
                {
                    margins
                        .iter_mut()
                        .zip(held)
                        .for_each(|(margin, &row)| *margin = all[row as usize]);
                }
            }
        }
        Ok(())
    }

    /// The metrics' present values.
    pub fn judge(&self, metrics: &Metrics, threads: &Threads) -> Result<Vec<f64>> {
        metrics.of(&self.margins, &self.targets, threads)
    }
}

/// Partitions one shard's rows down a tree, and adds their leaves.
fn add_tree(tree: &Tree, bins: &Bins, rows: Rows, margins: &mut [&mut [f64]]) -> Result<()> {
    let (mut waiting, alone) = (vec![(0, rows)], Threads::new(1));
    while let Some((node, rows)) = waiting.pop() {
        match &tree.nodes()[node].kind {
            _ if rows.runs.is_empty() => {}
            Kind::Branch { rule, left, .. } => {
                waiting.extend((*left as usize..).zip(rows.split(&bins.router(rule), &alone)?));
            }
            Kind::Leaf { values } => {
                for (margins, value) in margins.iter_mut().zip(values) {
                    rows.runs[0]
                        .offsets
                        .iter()
                        .for_each(|&offset| margins[usize::from(offset)] += value);
                }
            }
        }
    }
    Ok(())
}
