//! Scoring rows with a model.

mod forest;
mod keys;

pub use forest::Forest;
pub use keys::{BLOCK_ROWS, Keys};
use ndarray::ArrayView2;

use crate::error::ensure;
use crate::gradient::Machine;
use crate::kernels::memory::zeroed_matrix;
use crate::{Matrix, Model, Result, Threads};

/// The scale that scores are given on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// The intercept, plus any offset, plus the leaves.
    Margin,
    /// The margin after the link, such as a probability.
    Response,
}

impl Model {
    /// A rough estimate of the nanoseconds that scoring so many rows takes.
    pub fn work(&self, rows: usize) -> usize {
        rows.saturating_mul(8 * self.trees.len() + 4 * self.outputs())
    }

    /// Each row's score for each output, row by row. `offsets` has a column for each output.
    pub fn predict(
        &self,
        matrix: &Matrix,
        offsets: Option<ArrayView2<f64>>,
        scale: Scale,
        threads: &Threads,
    ) -> Result<Vec<f64>> {
        let (forest, rows, outputs) = (self.forest_for(matrix)?, matrix.rows(), self.outputs());
        let found = offsets.as_ref().map(ArrayView2::dim);
        let needed = self.schema.requires_offset.then_some((rows, outputs));
        ensure!(found == needed, "the offsets must have shape {needed:?}, got {found:?}");
        let mut scores = zeroed_matrix(rows, outputs)?;
        let blocks = scores.chunks_mut(BLOCK_ROWS * outputs).enumerate();
        let start = || {
            let margins = zeroed_matrix::<f64>(rows.min(BLOCK_ROWS), outputs)?;
            Ok((
                Keys::new(&forest.inputs, matrix)?,
                margins,
                Machine::new(&self.link, outputs, rows)?,
            ))
        };
        threads.fold(
            self.work(rows),
            blocks,
            start,
            |(keys, margins, link), (block, scores)| {
                let (first, len) = (block * BLOCK_ROWS, scores.len() / outputs);
                keys.load(first, len);
                let mut margins: Vec<_> = margins.chunks_mut(len).take(outputs).collect();
                self.start_margins(&mut margins, offsets, first);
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
        let start = || Keys::new(&forest.inputs, matrix);
        threads.fold(self.work(rows), blocks, start, |keys, (block, leaves)| {
            keys.load(block * BLOCK_ROWS, leaves.len() / trees);
            for tree in 0..trees {
                forest.find_leaves(tree, keys, |row, leaf| {
                    leaves[row * trees + tree] = leaf as i32;
                });
            }
            Ok(())
        })?;
        Ok(leaves)
    }

    fn start_margins(
        &self,
        margins: &mut [&mut [f64]],
        offsets: Option<ArrayView2<f64>>,
        first: usize,
    ) {
        for (output, (margins, &intercept)) in margins.iter_mut().zip(&self.intercepts).enumerate()
        {
            margins.fill(intercept);
            if let Some(offsets) = offsets {
                margins.iter_mut().zip(first..).for_each(|(m, row)| *m += offsets[[row, output]]);
            }
        }
    }

    fn forest_for(&self, matrix: &Matrix) -> Result<&Forest> {
        let is_ours =
            std::ptr::eq(matrix.schema, &raw const *self.schema) || *matrix.schema == *self.schema;
        ensure!(is_ours, "a table must be read under the model's own schema");
        Ok(self.forest.get_or_init(|| Box::new(Forest::new(&self.trees))))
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
