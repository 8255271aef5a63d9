//! Scoring rows with a model.

mod forest;

pub use forest::{BLOCK_ROWS, Forest};

use crate::error::ensure;
use crate::gradient::Machine;
use crate::kernels::memory::zeroed_matrix;
use crate::{Matrix, Model, Result, Threads};

/// The scale that scores are given on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// The intercept plus the leaves.
    Margin,
    /// The margin after the link, such as a probability.
    Response,
}

impl Model {
    /// A rough estimate of the nanoseconds that scoring so many rows takes.
    pub fn work(&self, rows: usize) -> usize {
        rows * (8 * self.trees.len() + self.schema.columns.len())
    }

    /// Each row's score for each output, row by row.
    pub fn predict(&self, matrix: &Matrix, scale: Scale, threads: &Threads) -> Result<Vec<f64>> {
        let (forest, rows, outputs) = (self.forest_for(matrix)?, matrix.rows(), self.outputs());
        let mut scores = zeroed_matrix(rows, outputs)?;
        let blocks = scores.chunks_mut(BLOCK_ROWS * outputs).enumerate();
        let start = || {
            let margins = zeroed_matrix::<f64>(rows.min(BLOCK_ROWS), outputs)?;
            Ok((forest.keys(rows)?, margins, Machine::new(&self.link, outputs, rows)?))
        };
        threads.fold(
            self.work(rows),
            blocks,
            start,
            |(keys, margins, link), (block, scores)| {
                let len = scores.len() / outputs;
                forest.load(matrix, block * BLOCK_ROWS, len, keys);
                let mut margins: Vec<_> = margins.chunks_mut(len).take(outputs).collect();
                margins.iter_mut().zip(&self.intercepts).for_each(|(margins, &i)| margins.fill(i));
                forest.add_to(keys, &mut margins);

                let margins: Vec<&[f64]> = margins.into_iter().map(|margins| &*margins).collect();
                match scale {
                    Scale::Margin => interleave(margins.into_iter(), outputs, scores),
                    Scale::Response => link.run(&margins, None, |block| {
                        let responses = (0..outputs).map(|output| block.result(0, output));
                        interleave(responses, outputs, &mut scores[block.start * outputs..]);
                    }),
                }
                Ok(())
            },
        )?;
        Ok(scores)
    }

    /// The number of each row's leaf among the nodes of each tree, row by row.
    pub fn leaves(&self, matrix: &Matrix, threads: &Threads) -> Result<Vec<i32>> {
        let (forest, rows, trees) = (self.forest_for(matrix)?, matrix.rows(), self.trees.len());
        let mut leaves = zeroed_matrix(rows, trees)?;
        let blocks = leaves.chunks_mut(BLOCK_ROWS * trees.max(1)).enumerate();
        threads.fold(
            self.work(rows),
            blocks,
            || forest.keys(rows),
            |keys, (block, leaves)| {
                forest.load(matrix, block * BLOCK_ROWS, leaves.len() / trees, keys);
                for tree in 0..trees {
                    forest.find_leaves(tree, keys, |row, leaf| {
                        leaves[row * trees + tree] = leaf as i32;
                    });
                }
                Ok(())
            },
        )?;
        Ok(leaves)
    }

    fn forest_for(&self, matrix: &Matrix) -> Result<&Forest> {
        let (found, expected) = (matrix.features(), self.schema.columns.len());
        ensure!(found == expected, "X has {found} features, but the model is expecting {expected}");
        Ok(self.forest.get_or_init(|| Box::new(Forest::new(&self.trees, &self.schema))))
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
