//! Trees laid out for traversal.
//!
//! A block of rows is first turned into integer keys, a list for each feature in use, with missing
//! values as the least or the greatest key as the rule wants them. A step down a tree is then one
//! comparison and one add, with no branch, and many rows step side by side.

use std::collections::HashMap;
use std::sync::Arc;

use crate::data::order_key;
use crate::kernels::memory::zeroed_matrix;
use crate::kernels::vectorized;
use crate::model::Kind;
use crate::{Matrix, Precision, Result, Schema, Tree};

pub const BLOCK_ROWS: usize = 128;
/// Rows that walk a tree together, so that their loads overlap.
const LANES: usize = 8;

/// A feature as some rules see it.
struct Input {
    feature: usize,
    precision: Precision,
    missing_key: i64,
}

/// A leaf leads to itself, so rows that reach one early can keep stepping.
#[derive(Clone, Copy)]
struct Fork {
    /// Greater keys go right.
    last_left: i64,
    input: u32,
    left: u32,
}

struct Walk {
    forks: Vec<Fork>,
    values: Vec<f64>,
}

pub struct Forest {
    inputs: Vec<Input>,
    walks: Vec<Walk>,
}

/// One block of rows: for each input, each row's key.
pub struct Keys {
    by_input: Vec<i64>,
    /// The room for each input: whole lanes.
    stride: usize,
    rows: usize,
}

impl Forest {
    pub fn new(trees: &[Arc<Tree>], schema: &Schema) -> Self {
        let (mut inputs, mut positions) = (Vec::new(), HashMap::new());
        let mut input_for = |feature: usize, missing_left: bool| {
            *positions.entry((feature, missing_left)).or_insert_with(|| {
                let missing_key = if missing_left { i64::MIN } else { i64::MAX };
                inputs.push(Input {
                    feature,
                    precision: schema.columns[feature].precision,
                    missing_key,
                });
                inputs.len() as u32 - 1
            })
        };
        let walks = trees.iter().map(|tree| {
            let nodes = tree.nodes().iter().zip(0..).map(|(node, id)| match node.kind {
                Kind::Leaf { value } => (Fork { last_left: i64::MAX, input: 0, left: id }, value),
                Kind::Branch { rule, left, .. } => {
                    let input = input_for(rule.feature as usize, rule.missing_left);
                    (Fork { last_left: order_key(rule.threshold) - 1, input, left }, 0.0)
                }
            });
            let (forks, values) = nodes.unzip();
            Walk { forks, values }
        });
        let walks = walks.collect();
        Self { inputs, walks }
    }

    /// Room for the keys of blocks from a table of so many rows.
    pub fn keys(&self, rows: usize) -> Result<Keys> {
        let stride = rows.clamp(1, BLOCK_ROWS).next_multiple_of(LANES);
        Ok(Keys { by_input: zeroed_matrix(self.inputs.len().max(1), stride)?, stride, rows: 0 })
    }

    /// Reads at most [`BLOCK_ROWS`] rows into `keys`.
    pub fn load(&self, matrix: &Matrix, start: usize, rows: usize, keys: &mut Keys) {
        keys.rows = rows;
        let values = &mut [0.0; BLOCK_ROWS][..rows];
        for (input, keys) in self.inputs.iter().zip(keys.by_input.chunks_mut(keys.stride)) {
            matrix.read(input.feature, start, values);
            let is_single = input.precision == Precision::Float32;
            vectorized!(for (key, &value) in keys.iter_mut().zip(&*values) {
                let value = if is_single { f64::from(value as f32) } else { value };
                *key = if value.is_nan() { input.missing_key } else { order_key(value) };
            });
        }
    }

    /// Adds each tree to its output's margins, in order.
    pub fn add_to(&self, keys: &Keys, margins: &mut [&mut [f64]]) {
        for (tree, walk) in self.walks.iter().enumerate() {
            let margins = &mut *margins[tree % margins.len()];
            self.find_leaves(tree, keys, |row, leaf| margins[row] += walk.values[leaf]);
        }
    }

    /// Calls `visit` with each row of the block and its leaf in the given tree.
    #[inline(always)]
    pub fn find_leaves(&self, tree: usize, keys: &Keys, mut visit: impl FnMut(usize, usize)) {
        let forks = &*self.walks[tree].forks;
        for first in (0..keys.rows).step_by(LANES) {
            let mut nodes = [0; LANES];
            loop {
                let before = nodes;
                for (lane, node) in nodes.iter_mut().enumerate() {
                    let fork = forks[*node];
                    let key = keys.by_input[fork.input as usize * keys.stride + first + lane];
                    *node = fork.left as usize + usize::from(key > fork.last_left);
                }
                if nodes.iter().sum::<usize>() == before.iter().sum::<usize>() {
                    break;
                }
            }
            (first..keys.rows).zip(nodes).for_each(|(row, leaf)| visit(row, leaf));
        }
    }
}
