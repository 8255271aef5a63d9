//! Scoring rows with a model.
//!
//! `coders` turns values into byte keys and `layout` cuts trees into twigs, which the kernels run
//! with many rows in a vector (`block`) or with many trees (`forest`). Either way a margin is the
//! float64 sum of its leaves in the order of the trees, so both give the same bits.

mod block;
mod classes;
mod coders;
mod forest;
mod layout;
mod ranks;

use std::ops::Range;

pub use block::Block;
pub use forest::Forest;
use ndarray::ArrayView2;

use crate::error::ensure;
use crate::gradient::Machine;
use crate::kernels::memory::zeroed_matrix;
use crate::kernels::twigs::MOST_WALKS;
use crate::pool::Few;
use crate::{Matrix, Model, Result, Threads};

const BLOCK_ROWS: usize = MOST_WALKS;

/// The scale that scores are given on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// The intercept, plus any offset, plus the leaves.
    Margin,
    /// The margin after the link, such as a probability.
    Response,
}

/// Some rounds of a model, ready to score with.
pub struct Scorer<'a> {
    model: &'a Model,
    forest: &'a Forest,
    trees: Range<usize>,
    /// What margins are divided by before the link.
    divisor: f64,
}

impl Model {
    /// Scores with the given rounds. The first call lays the trees out; none takes a lock.
    pub fn scorer(&self, rounds: Range<usize>) -> Result<Scorer<'_>> {
        let divisor = if self.is_averaged { rounds.len().max(1) as f64 } else { 1.0 };
        let trees = self.trees_of(rounds)?;
        let lay_out = || Forest::new(&self.trees, &self.schema).map(Box::new);
        Ok(Scorer { model: self, forest: self.forest.get_or_try_init(lay_out)?, trees, divisor })
    }
}

impl Scorer<'_> {
    /// A rough estimate of the nanoseconds that scoring so many rows takes.
    pub fn work(&self, rows: usize) -> usize {
        self.forest.work(rows).saturating_add(rows.saturating_mul(4 * self.model.outputs()))
    }

    /// The number of scores for each row. A link that picks a class gives just one.
    pub fn width(&self, scale: Scale) -> usize {
        let is_one = scale == Scale::Response && self.model.link.picks_an_output();
        if is_one { 1 } else { self.model.outputs() }
    }

    /// The number of trees.
    pub fn trees(&self) -> usize {
        self.trees.len()
    }

    /// Each row's scores, row by row. `offsets` has a column for each output.
    pub fn predict(
        &self,
        matrix: &Matrix,
        offsets: Option<ArrayView2<f64>>,
        scale: Scale,
        threads: &Threads,
    ) -> Result<Vec<f64>> {
        let (model, rows, width) = (self.model, matrix.rows(), self.width(scale));
        self.check_offsets(rows, offsets.as_ref().map(ArrayView2::dim))?;
        let (mut scores, step) = (zeroed_matrix(rows, width)?, self.forest.block_rows(rows));
        let start = || {
            let link = Machine::new(&model.link, model.outputs(), rows)?;
            Ok((self.block(matrix)?, zeroed_matrix::<f64>(step, model.outputs())?, link))
        };
        let blocks = scores.chunks_mut(step * width).zip((0..rows).step_by(step));
        threads.fold(self.work(rows), blocks, start, |(block, room, link), (scores, first)| {
            let len = scores.len() / width;
            let mut margins: Few<_> = room.chunks_mut(len).take(model.outputs()).collect();
            for (output, margins) in margins.iter_mut().enumerate() {
                margins.fill(model.intercepts[output]);
                if let Some(offsets) = offsets {
                    margins.iter_mut().zip(first..).for_each(|(m, r)| *m += offsets[[r, output]]);
                }
            }
            block.load(first..first + len);
            block.add_leaves(self.trees.clone(), &mut margins);
            self.finish(margins, (scale == Scale::Response).then_some(link), scores);
            Ok(())
        })?;
        Ok(scores)
    }

    /// One row's scores, from a value for each feature and any offset for each output.
    pub fn predict_row(&self, row: &[f64], offsets: Option<&[f64]>, scale: Scale) -> Result<Few<f64>> {
        let model = self.model;
        self.check_row(row)?;
        self.check_offsets(1, offsets.map(|offsets| (1, offsets.len())))?;
        let mut margins = Few::from_slice(&model.intercepts);
        margins.iter_mut().zip(offsets.unwrap_or_default()).for_each(|(m, offset)| *m += offset);
        self.forest.add_row_leaves(&self.forest.row_keys(row), self.trees.clone(), &mut margins);
        if scale == Scale::Margin {
            return Ok(margins);
        }
        let mut scores = Few::from_elem(0.0, self.width(scale));
        let link = &mut Machine::new(&model.link, model.outputs(), 1)?;
        self.finish(margins.chunks_mut(1).collect(), Some(link), &mut scores);
        Ok(scores)
    }

    /// The number of each row's leaf in each tree, row by row.
    pub fn leaves(&self, matrix: &Matrix, threads: &Threads) -> Result<Vec<i32>> {
        let (rows, width) = (matrix.rows(), self.trees());
        let (mut leaves, step) = (zeroed_matrix(rows, width)?, self.forest.block_rows(rows));
        let blocks = leaves.chunks_mut(step * width.max(1)).zip((0..rows).step_by(step));
        let start = || self.block(matrix);
        threads.fold(2 * self.work(rows), blocks, start, |block, (leaves, first)| {
            let slots = &mut [0; BLOCK_ROWS][..leaves.len() / width];
            block.load(first..first + slots.len());
            for (column, tree) in self.trees.clone().enumerate() {
                block.find_leaves(tree, slots);
                for (row, &slot) in leaves.chunks_exact_mut(width).zip(&*slots) {
                    row[column] = self.forest.leaf_number(tree, slot);
                }
            }
            Ok(())
        })?;
        Ok(leaves)
    }

    /// The number of one row's leaf in each tree.
    pub fn row_leaves(&self, row: &[f64]) -> Result<Vec<i32>> {
        self.check_row(row)?;
        let (forest, mut leaves) = (self.forest, Vec::with_capacity(self.trees()));
        forest.find_row_leaves(&forest.row_keys(row), self.trees.clone(), |first, slots| {
            leaves.extend((first..).zip(slots).map(|(tree, &slot)| forest.leaf_number(tree, slot)));
        });
        Ok(leaves)
    }

    /// Writes margins, a slice for each output, as rows of scores: through the link, if given.
    fn finish(&self, mut margins: Few<&mut [f64]>, link: Option<&mut Machine>, scores: &mut [f64]) {
        let width = scores.len() / margins[0].len();
        let Some(link) = link else {
            return interleave(margins.iter().map(|margins| &**margins), width, scores);
        };
        if self.divisor != 1.0 {
            margins.iter_mut().for_each(|all| all.iter_mut().for_each(|m| *m /= self.divisor));
        }
        let margins: Few<&[f64]> = margins.into_iter().map(|margins| &*margins).collect();
        link.run(&margins, None, |block| {
            let responses = (0..width).map(|output| block.result(0, output));
            interleave(responses, width, &mut scores[block.start * width..]);
        });
    }

    fn block<'a>(&'a self, matrix: &'a Matrix) -> Result<Block<'a>> {
        let ours = &*self.model.schema;
        let is_ours = std::ptr::eq(matrix.schema, ours) || matrix.schema == ours;
        ensure!(is_ours, "a table must be read under the model's own schema");
        Block::new(self.forest, matrix)
    }

    fn check_row(&self, row: &[f64]) -> Result<()> {
        let (found, needed) = (row.len(), self.model.schema.columns.len());
        ensure!(found == needed, "the row has {found} features, but the model expects {needed}");
        Ok(())
    }

    fn check_offsets(&self, rows: usize, found: Option<(usize, usize)>) -> Result<()> {
        let needed = self.model.schema.requires_offset.then_some((rows, self.model.outputs()));
        ensure!(found == needed, "the offsets must have shape {needed:?}, got {found:?}");
        Ok(())
    }
}

/// Writes columns into a row-major matrix of the given width.
fn interleave<'a>(columns: impl Iterator<Item = &'a [f64]>, width: usize, matrix: &mut [f64]) {
    for (position, column) in columns.enumerate() {
        for (row, &value) in matrix.chunks_exact_mut(width).zip(column) {
            row[position] = value;
        }
    }
}
