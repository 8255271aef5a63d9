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
use std::sync::Arc;

use block::Block;
pub use coders::Coders;
pub use forest::Forest;
use ndarray::ArrayView2;

use crate::data::row_blocks;
use crate::error::ensure;
use crate::gradient::Machine;
use crate::kernels::memory::zeroed_matrix;
use crate::kernels::twigs::BLOCK_ROWS;
use crate::pool::Few;
use crate::{Matrix, Model, Result, Threads, Tree};

/// A task's keys and margins take at most this many columns, half of a small L2 cache.
const TASK_COLUMNS: usize = 1024;
const TREES_AT_ONCE: usize = 8;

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
        let (mut scores, step) = (zeroed_matrix(rows, width)?, self.task_rows(rows, threads));
        let start = || {
            let link = Machine::new(&model.link, model.outputs(), rows)?;
            let blocks = (0..step.div_ceil(BLOCK_ROWS)).map(|_| self.block(matrix));
            let room = zeroed_matrix::<f64>(step, model.outputs())?;
            Ok((blocks.collect::<Result<Vec<_>>>()?, room, link))
        };
        let tasks = scores.chunks_mut(step * width).zip((0..rows).step_by(step));
        threads.fold(self.work(rows), tasks, start, |(blocks, room, link), (scores, first)| {
            let len = scores.len() / width;
            let mut margins: Few<_> = room.chunks_mut(len).take(model.outputs()).collect();
            for (output, margins) in margins.iter_mut().enumerate() {
                margins.fill(model.intercepts[output]);
                if let Some(offsets) = offsets {
                    margins.iter_mut().zip(first..).for_each(|(m, r)| *m += offsets[[r, output]]);
                }
            }
            self.add_leaves(blocks, first..first + len, &mut margins);
            self.finish(margins, (scale == Scale::Response).then_some(link), scores);
            Ok(())
        })?;
        Ok(scores)
    }

    /// One row's scores, from a value for each feature and any offset for each output.
    pub fn predict_row(
        &self,
        row: &[f64],
        offsets: Option<&[f64]>,
        scale: Scale,
    ) -> Result<Few<f64>> {
        let model = self.model;
        self.check_row(row)?;
        self.check_offsets(1, offsets.map(|offsets| (1, offsets.len())))?;
        let mut margins = Few::from_slice(&model.intercepts);
        margins.iter_mut().zip(offsets.unwrap_or_default()).for_each(|(m, offset)| *m += offset);
        self.forest.add_row_leaves(
            &mut self.forest.row_keys(row),
            self.trees.clone(),
            &mut margins,
        );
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
        let mut leaves = zeroed_matrix(rows, width)?;
        let blocks = leaves.chunks_mut(BLOCK_ROWS * width.max(1)).zip((0..).step_by(BLOCK_ROWS));
        let start = || self.block(matrix);
        threads.fold(2 * self.work(rows), blocks, start, |block, (leaves, first)| {
            block.load(first..first + leaves.len() / width);
            block.number_leaves(self.trees.clone(), leaves);
            Ok(())
        })?;
        Ok(leaves)
    }

    /// The number of one row's leaf in each tree.
    pub fn row_leaves(&self, row: &[f64]) -> Result<Vec<i32>> {
        self.check_row(row)?;
        let mut leaves = vec![0; self.trees()];
        self.forest.number_row_leaves(
            &mut self.forest.row_keys(row),
            self.trees.clone(),
            &mut leaves,
        );
        Ok(leaves)
    }

    /// How many rows a thread takes at a time.
    fn task_rows(&self, rows: usize, threads: &Threads) -> usize {
        let fitting = TASK_COLUMNS / (self.forest.coders.inputs + 8 * self.model.outputs());
        let blocks = fitting.min(rows.div_ceil(BLOCK_ROWS * threads.limit())).clamp(1, 8);
        (blocks * BLOCK_ROWS).min(rows).max(1)
    }

    /// Takes the blocks through a few trees at a time, which then stay in the cache for them all.
    fn add_leaves(&self, blocks: &mut [Block], rows: Range<usize>, margins: &mut [&mut [f64]]) {
        let blocks = &mut blocks[..rows.len().div_ceil(BLOCK_ROWS)];
        for (block, first) in blocks.iter_mut().zip(rows.clone().step_by(BLOCK_ROWS)) {
            block.load(first..rows.end.min(first + BLOCK_ROWS));
        }
        let step = if blocks.len() > 1 { TREES_AT_ONCE } else { usize::MAX };
        for first in self.trees.clone().step_by(step) {
            let trees = first..self.trees.end.min(first.saturating_add(step));
            for (block, skip) in blocks.iter_mut().zip((0..).step_by(BLOCK_ROWS)) {
                block.add_leaves(trees.clone(), margins, skip);
            }
        }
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

/// Adds some trees to a table's margins, which are output by output.
pub fn add_trees(
    trees: &[Arc<Tree>],
    matrix: &Matrix,
    margins: &mut [f64],
    threads: &Threads,
) -> Result<()> {
    add_trees_to_batch(trees, matrix, margins, (0, matrix.rows()), threads)
}

/// The same for a table that has only the rows from `first_row` on, of so many.
pub fn add_trees_to_batch(
    trees: &[Arc<Tree>],
    matrix: &Matrix,
    margins: &mut [f64],
    (first_row, all_rows): (usize, usize),
    threads: &Threads,
) -> Result<()> {
    let (forest, rows) = (Forest::new(trees, matrix.schema)?, matrix.rows());
    ensure!(first_row + rows <= all_rows, "the batches have more than {all_rows} rows");
    let start = || Block::new(&forest, matrix);
    threads.fold(
        forest.work(rows),
        crate::data::blocks_of_rows(margins, all_rows, first_row..first_row + rows, BLOCK_ROWS),
        start,
        |block, (first, mut margins)| {
            block.load(first..first + margins[0].len());
            block.add_leaves(0..trees.len(), &mut margins, 0);
            Ok(())
        },
    )?;
    Ok(())
}

/// Each row's leaf among the nodes of each tree, tree by tree.
pub fn find_nodes(trees: &[Arc<Tree>], matrix: &Matrix, threads: &Threads) -> Result<Vec<u32>> {
    let (mut forest, rows) = (Forest::new(trees, matrix.schema)?, matrix.rows());
    forest.most_single_rows = 0;
    let (mut nodes, start) = (zeroed_matrix(rows, trees.len())?, || Block::new(&forest, matrix));
    threads.fold(
        forest.work(rows),
        row_blocks(&mut nodes, rows, BLOCK_ROWS),
        start,
        |block, (first, mut nodes)| {
            block.load(first..first + nodes[0].len());
            for (tree, nodes) in nodes.iter_mut().enumerate() {
                block.find_leaves(tree, nodes);
                nodes.iter_mut().for_each(|slot| *slot = forest.layout.nodes[*slot as usize]);
            }
            Ok(())
        },
    )?;
    Ok(nodes)
}

/// Writes columns into a row-major matrix of the given width.
fn interleave<'a>(columns: impl Iterator<Item = &'a [f64]>, width: usize, matrix: &mut [f64]) {
    for (position, column) in columns.enumerate() {
        for (row, &value) in matrix.chunks_exact_mut(width).zip(column) {
            row[position] = value;
        }
    }
}
