//! Trees laid out for traversal.
//!
//! A block of rows is first turned into integer keys, a list for each feature in use, with missing
//! values as the least or the greatest key as the rule wants them. A step down a tree is then one
//! comparison and one add, with no branch, and many rows step side by side.

use std::collections::HashMap;
use std::sync::Arc;

use super::keys::{Input, Inputs, Keys, LANES, Missing};
use crate::Tree;
use crate::data::order_key;
use crate::model::{Kind, Rule, Test};

/// A leaf leads to itself, so rows that reach one early can keep stepping.
#[derive(Clone, Copy)]
struct Fork {
    /// Greater keys go right.
    last_left: i64,
    input: u32,
    left: u32,
}

/// The keys that go left at a split on a category.
struct KeySet {
    /// A bitmap of those below 64.
    low: u64,
    /// The others, ascending.
    high: Vec<i64>,
}

impl KeySet {
    fn new(levels: &[u32], missing_left: bool) -> Self {
        let keys = levels.iter().map(|&level| i64::from(level) + 1);
        let low = keys.clone().filter(|&key| key < 64).map(|key| 1 << key).sum::<u64>();
        Self { low: low | u64::from(missing_left), high: keys.filter(|&key| key >= 64).collect() }
    }

    #[inline(always)]
    fn contains(&self, key: i64) -> bool {
        if key < 64 {
            self.low >> (key & 63) & 1 == 1
        } else {
            self.high.binary_search(&key).is_ok()
        }
    }
}

#[derive(Default)]
struct Walk {
    forks: Vec<Fork>,
    values: Vec<f64>,
    /// One for each node, or none at all if the tree splits on no category.
    sets: Vec<Option<KeySet>>,
}

impl Walk {
    fn new(tree: &Tree, mut input_for: impl FnMut(Input) -> u32) -> Self {
        let mut walk = Self::default();
        for (node, id) in tree.nodes().iter().zip(0..) {
            let (mut fork, mut value, mut set) =
                (Fork { last_left: i64::MAX, input: 0, left: id }, 0.0, None);
            match &node.kind {
                Kind::Leaf { value: leaf } => value = *leaf,
                Kind::Branch { rule: Rule { feature, test, missing_left }, left, .. } => {
                    let missing = match test {
                        Test::Below(threshold) => {
                            fork.last_left = order_key(*threshold) - 1;
                            if *missing_left { Missing::Least } else { Missing::Greatest }
                        }
                        Test::Among(levels) => {
                            set = Some(KeySet::new(levels, *missing_left));
                            Missing::LevelZero
                        }
                    };
                    fork.input = input_for(Input { feature: *feature as usize, missing });
                    fork.left = *left;
                }
            }
            walk.forks.push(fork);
            walk.values.push(value);
            walk.sets.push(set);
        }
        if walk.sets.iter().all(Option::is_none) {
            walk.sets = Vec::new();
        }
        walk
    }

    #[inline(always)]
    fn find_leaves(
        &self,
        keys: &Keys,
        goes_right: impl Fn(usize, Fork, i64) -> bool,
        mut visit: impl FnMut(usize, usize),
    ) {
        for first in (0..keys.rows()).step_by(LANES) {
            let mut nodes = [0; LANES];
            loop {
                let before = nodes.iter().sum::<usize>();
                for (lane, node) in nodes.iter_mut().enumerate() {
                    let fork = self.forks[*node];
                    let key = keys.get(fork.input as usize, first + lane);
                    *node = fork.left as usize + usize::from(goes_right(*node, fork, key));
                }
                if nodes.iter().sum::<usize>() == before {
                    break;
                }
            }
            (first..keys.rows()).zip(nodes).for_each(|(row, leaf)| visit(row, leaf));
        }
    }
}

pub struct Forest {
    pub inputs: Inputs,
    walks: Vec<Walk>,
}

impl Forest {
    pub fn new(trees: &[Arc<Tree>]) -> Self {
        let (mut inputs, mut positions) = (Vec::new(), HashMap::new());
        let mut input_for = |input: Input| {
            *positions.entry(input).or_insert_with(|| {
                inputs.push(input);
                inputs.len() as u32 - 1
            })
        };
        let walks = trees.iter().map(|tree| Walk::new(tree, &mut input_for)).collect();
        Self { inputs: Inputs::new(inputs), walks }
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
    pub fn find_leaves(&self, tree: usize, keys: &Keys, visit: impl FnMut(usize, usize)) {
        let walk = &self.walks[tree];
        if walk.sets.is_empty() {
            return walk.find_leaves(keys, |_, fork, key| key > fork.last_left, visit);
        }
        let goes_right = |node: usize, fork: Fork, key| {
            walk.sets[node].as_ref().map_or(key > fork.last_left, |set| !set.contains(key))
        };
        walk.find_leaves(keys, goes_right, visit);
    }
}
