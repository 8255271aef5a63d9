//! A block of rows, as the integers that trees compare.

use crate::data::{Compressed, Table, order_key};
use crate::error::ensure;
use crate::kernels::memory::zeroed_matrix;
use crate::kernels::vectorized;
use crate::{Matrix, Result};

pub const BLOCK_ROWS: usize = 128;
/// Rows that walk a tree together, so that their loads overlap.
pub const LANES: usize = 8;

/// The key of a missing value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Missing {
    Least,
    Greatest,
    /// For a category, whose levels have the keys from 1 up.
    LevelZero,
}

/// A feature as some rules see it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Input {
    pub feature: usize,
    pub missing: Missing,
}

impl Input {
    #[inline(always)]
    fn key(self, value: f64) -> i64 {
        match self.missing {
            Missing::LevelZero => i64::from((value + 1.0) as u32),
            Missing::Least if value.is_nan() => i64::MIN,
            Missing::Greatest if value.is_nan() => i64::MAX,
            _ => order_key(value),
        }
    }
}

/// The inputs of some trees.
pub struct Inputs {
    list: Vec<Input>,
    /// For each feature up to the last that is used, its positions in the list.
    by_feature: Vec<Vec<u32>>,
}

impl Inputs {
    pub fn new(list: Vec<Input>) -> Self {
        let features = list.iter().map(|input| input.feature + 1).max().unwrap_or(0);
        let mut by_feature = vec![Vec::new(); features];
        list.iter().zip(0..).for_each(|(input, i)| by_feature[input.feature].push(i));
        Self { list, by_feature }
    }
}

/// For each input, the key of each row of a block.
pub struct Keys<'a> {
    inputs: &'a Inputs,
    matrix: &'a Matrix<'a>,
    by_input: Vec<i64>,
    /// The room for each input: whole lanes.
    stride: usize,
    rows: usize,
    /// For a sparse table, where the last block's entries went and the blank keys they replaced.
    replaced: Vec<(usize, i64)>,
}

impl<'a> Keys<'a> {
    pub fn new(inputs: &'a Inputs, matrix: &'a Matrix<'a>) -> Result<Self> {
        ensure!(!matches!(matrix.table(), Table::SparseColumns(_)), "scoring needs sparse rows");
        let stride = matrix.rows().clamp(1, BLOCK_ROWS).next_multiple_of(LANES);
        let mut by_input = zeroed_matrix(inputs.list.len().max(1), stride)?;
        for (input, keys) in inputs.list.iter().zip(by_input.chunks_mut(stride)) {
            if let Some(blank) = matrix.blank(input.feature) {
                keys.fill(input.key(blank));
            }
        }
        Ok(Self { inputs, matrix, by_input, stride, rows: 0, replaced: Vec::new() })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn get(&self, input: usize, row: usize) -> i64 {
        self.by_input[input * self.stride + row]
    }

    /// Reads at most [`BLOCK_ROWS`] rows.
    pub fn load(&mut self, start: usize, rows: usize) {
        self.rows = rows;
        if let Table::SparseRows(sparse) = self.matrix.table() {
            return self.load_entries(sparse, start);
        }
        let values = &mut [0.0; BLOCK_ROWS][..rows];
        for (&input, keys) in self.inputs.list.iter().zip(self.by_input.chunks_mut(self.stride)) {
            self.matrix.read(input.feature, start, values);
            vectorized!(for (key, &value) in keys.iter_mut().zip(&*values) {
                *key = input.key(value);
            });
        }
    }

    fn load_entries(&mut self, sparse: &Compressed, start: usize) {
        while let Some((place, blank)) = self.replaced.pop() {
            self.by_input[place] = blank;
        }
        let blocks = &mut [[0.0; _]; 2];
        for row in 0..self.rows {
            sparse.for_each_block(start + row, blocks, |features, values| {
                for (&feature, &value) in features.iter().zip(&*values) {
                    for &i in self.inputs.by_feature.get(feature as usize).into_iter().flatten() {
                        let (input, place) =
                            (self.inputs.list[i as usize], i as usize * self.stride + row);
                        let key = input.key(self.matrix.schema.reading(input.feature).apply(value));
                        self.replaced
                            .push((place, std::mem::replace(&mut self.by_input[place], key)));
                    }
                }
            });
        }
    }
}
