//! Rows as the byte keys that scoring uses, so that both send a row the same way.

use std::sync::Arc;

use crate::data::Table;
use crate::error::ensure;
use crate::kernels::memory::{zeroed, zeroed_matrix};
use crate::kernels::twigs::{BLOCK_ROWS, Fork, KeySet};
use crate::predict::Coders;
use crate::{Matrix, Result, Schema, Tree};

/// A row's keys are those of the coders' inputs, and then the outcome of each set of levels.
pub struct Coding {
    coders: Coders,
    schema: Arc<Schema>,
    /// The players, ascending: the [`Schema::sources`] of the features that some tree splits on.
    pub used: Vec<[usize; 2]>,
    /// The number of values in a row.
    pub features: usize,
}

impl Coding {
    /// The coding, and a fork for each node of each tree.
    pub fn new(trees: &[Arc<Tree>], schema: &Arc<Schema>) -> (Self, Vec<Fork>) {
        let (coders, forks) = Coders::new(trees, schema);
        let mut used: Vec<_> =
            coders.list.iter().map(|coder| schema.sources(coder.feature)).collect();
        used.sort_unstable();
        used.dedup();
        (Self { coders, schema: Arc::clone(schema), used, features: schema.columns.len() }, forks)
    }

    /// The number of keys for a row.
    pub fn inputs(&self) -> usize {
        self.coders.inputs + self.coders.outcomes.len
    }

    /// The position of a used feature's player.
    pub fn position(&self, feature: usize) -> u32 {
        self.used.partition_point(|&other| other < self.schema.sources(feature)) as u32
    }

    /// The input that a fork comes down to, and the least key for it that goes right.
    pub fn comparison(&self, fork: &Fork) -> (u32, i8) {
        if fork.set == KeySet::EMPTY {
            (fork.input, fork.limit)
        } else {
            (self.coders.inputs as u32 + fork.outcome, 1)
        }
    }

    pub fn encode_row(&self, row: &[f64], keys: &mut [i8]) {
        let (keys, outcomes) = keys.split_at_mut(self.coders.inputs);
        self.coders.encode_row(row, keys);
        self.coders.outcomes.copy(keys, outcomes);
    }

    /// Writes the keys of some rows, as a column of `height` for each input.
    pub fn encode_columns(&self, rows: &[f64], columns: &mut [i8], height: usize) -> Result<()> {
        let mut keys = zeroed(self.inputs())?;
        for (place, row) in rows.chunks(self.features).enumerate() {
            self.encode_row(row, &mut keys);
            columns.chunks_exact_mut(height).zip(&keys).for_each(|(all, &key)| all[place] = key);
        }
        Ok(())
    }
}

/// A table's values as the model reads them, row by row.
pub fn read_rows(matrix: &Matrix) -> Result<Vec<f64>> {
    ensure!(!matches!(matrix.table(), Table::SparseColumns(_)), "explaining needs sparse rows");
    let width = matrix.schema.columns.len().max(1);
    let mut all = zeroed_matrix(matrix.rows(), matrix.schema.columns.len())?;
    if let Table::SparseRows(sparse) = matrix.table() {
        let blocks = &mut [[0.0; _]; 2];
        for (line, row) in all.chunks_mut(width).enumerate() {
            row.iter_mut()
                .enumerate()
                .for_each(|(f, value)| *value = matrix.blank(f).unwrap_or(0.0));
            sparse.for_each_block(line..line + 1, blocks, |features, values| {
                let entries = features.iter().map(|&feature| feature as usize).zip(&*values);
                for (feature, &value) in entries.filter(|&(feature, _)| feature < width) {
                    row[feature] = matrix.schema.reading(feature).apply(value);
                }
            });
        }
        return Ok(all);
    }
    for (rows, first) in all.chunks_mut(BLOCK_ROWS * width).zip((0..).step_by(BLOCK_ROWS)) {
        let values = &mut [0.0; BLOCK_ROWS][..rows.len() / width];
        for feature in 0..width {
            matrix.read(feature, first, values);
            rows.chunks_mut(width).zip(&*values).for_each(|(row, &value)| row[feature] = value);
        }
    }
    Ok(all)
}
