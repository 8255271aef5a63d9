//! A model's nodes as a table.

use std::ops::Range;

use crate::error::ensure;
use crate::kernels::memory::collect;
use crate::model::{Kind, Test};
use crate::{Model, Result};

/// One node of one tree.
#[derive(Clone, Copy)]
pub struct NodeRecord<'a> {
    /// The position of its tree in the model.
    pub tree: usize,
    /// The output that its tree adds to; `None` if the leaves have a value for each.
    pub output: Option<usize>,
    /// What callers know it by.
    pub number: u32,
    /// The number of branches above it.
    pub depth: u32,
    /// The sum of the Hessians of the rows that it was grown on.
    pub cover: f64,
    /// A leaf's values; a branch has none.
    pub values: &'a [f64],
    /// `None` for a leaf.
    pub split: Option<SplitRecord<'a>>,
}

/// What a branch does.
#[derive(Clone, Copy)]
pub struct SplitRecord<'a> {
    /// The position of a column.
    pub feature: u32,
    /// Lower values go left. NaN if it tests levels.
    pub threshold: f64,
    /// The levels that go left, if it tests those.
    pub levels: Option<&'a [u32]>,
    /// Whether a missing value goes left.
    pub missing_left: bool,
    /// The split's gain.
    pub gain: f64,
    /// The numbers of the left child and the right.
    pub children: [u32; 2],
}

impl Model {
    /// For each feature, the number of its splits, their total gain and their total cover.
    pub fn split_totals(&self) -> Vec<[f64; 3]> {
        let mut totals = vec![[0.0; 3]; self.schema.features()];
        for node in self.trees.iter().flat_map(|tree| tree.nodes()) {
            if let Kind::Branch { rule, gain, .. } = &node.kind {
                let [count, gains, covers] = &mut totals[rule.feature as usize];
                (*count, *gains, *covers) = (*count + 1.0, *gains + gain, *covers + node.cover);
            }
        }
        totals
    }

    /// The nodes of some trees, each tree's level by level.
    pub fn nodes(&self, trees: Range<usize>) -> Result<Vec<NodeRecord<'_>>> {
        let count = self.trees.len();
        ensure!(trees.end <= count, "tree must be below {count}, got {}", trees.end - 1);
        let total = trees.clone().map(|tree| self.trees[tree].nodes().len()).sum();
        let mut records: Vec<NodeRecord> = collect(total, [])?;
        for position in trees {
            let tree = &self.trees[position];
            let mut depths = collect(tree.nodes().len(), [0])?;
            for (id, node) in tree.nodes().iter().enumerate() {
                let split = split_record(&node.kind, |child| tree.number(child));
                depths.extend(split.map(|_| [depths[id] + 1; 2]).into_iter().flatten());
                records.push(NodeRecord {
                    tree: position,
                    output: (tree.width() == 1).then(|| tree.output()),
                    number: tree.number(id),
                    depth: depths[id],
                    cover: node.cover,
                    values: node.values(),
                    split,
                });
            }
        }
        Ok(records)
    }
}

fn split_record(kind: &Kind, number: impl Fn(usize) -> u32) -> Option<SplitRecord<'_>> {
    let &Kind::Branch { ref rule, gain, left } = kind else { return None };
    let (threshold, levels) = match &rule.test {
        Test::Below(threshold) => (*threshold, None),
        Test::Among(levels) => (f64::NAN, Some(&**levels)),
    };
    let (feature, missing_left) = (rule.feature, rule.missing_left);
    let children = [left as usize, left as usize + 1].map(number);
    Some(SplitRecord { feature, threshold, levels, missing_left, gain, children })
}
