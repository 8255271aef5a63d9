//! A tree while it is being grown.

use std::collections::VecDeque;

use super::leaves::Tip;
use super::limits::Limits;
use crate::data::Rows;
use crate::model::{Kind, Node, Rule, Values};
use crate::split::{Bounds, Channels, Split};
use crate::{Result, Tree};

/// A node's children are `left` and `left + 1`.
struct Branch {
    rule: Rule,
    gain: f64,
    left: usize,
}

#[derive(Default)]
struct DraftNode<'a> {
    branch: Option<Branch>,
    /// Rows stop at a leaf, or at a branch whose children are both leaves.
    rows: Option<Rows<'a>>,
    bounds: Channels<Bounds>,
}

/// Nodes in the order that threads happened to make them, a child always after its parent.
pub struct Draft<'a> {
    nodes: Vec<DraftNode<'a>>,
}

impl<'a> Draft<'a> {
    pub const ROOT: usize = 0;

    pub fn new(outputs: usize) -> Self {
        Self {
            nodes: vec![DraftNode {
                bounds: Limits::for_root(outputs).bounds,
                ..DraftNode::default()
            }],
        }
    }

    /// Gives a node two children, and returns the left one.
    pub fn split(&mut self, id: usize, split: &Split, limits: &[Limits; 2]) -> usize {
        let left = self.nodes.len();
        self.nodes[id].branch = Some(Branch { rule: split.rule.clone(), gain: split.gain, left });
        self.nodes.extend(
            limits.iter().map(|l| DraftNode { bounds: l.bounds.clone(), ..DraftNode::default() }),
        );
        left
    }

    /// Leaves rows at a node below which nothing more will be split.
    pub fn close(&mut self, id: usize, rows: Rows<'a>) {
        self.nodes[id].rows = Some(rows);
    }

    /// Undoes a split into two leaves.
    pub fn undo(&mut self, id: usize) {
        if let Some(Branch { left, .. }) = self.nodes[id].branch.take() {
            let family = [id, left, left + 1].map(|id| self.nodes[id].rows.take());
            self.nodes[id].rows =
                Some(Rows::new(family.into_iter().flatten().flat_map(|rows| rows.runs)));
        }
    }

    /// From the bottom up, undoes each split into two leaves that gains less than `least_gain`.
    pub fn prune(&mut self, least_gain: f64) {
        for id in (0..self.nodes.len()).rev() {
            if let Some(Branch { gain, left, .. }) = self.nodes[id].branch
                && gain < least_gain
                && self.nodes[left..left + 2].iter().all(|child| child.branch.is_none())
            {
                self.undo(id);
            }
        }
    }

    /// Renumbers the nodes level by level, and returns them with the rows of their leaves.
    pub fn finish(mut self) -> (Shape, Vec<Tip<'a>>) {
        let (mut kinds, mut bounds) = (Vec::new(), Vec::new());
        let mut leaf_numbers = vec![0; self.nodes.len()];
        let mut waiting = VecDeque::from([Self::ROOT]);
        while let Some(id) = waiting.pop_front() {
            kinds.push(if let Some(Branch { rule, gain, left }) = &self.nodes[id].branch {
                let renumbered = kinds.len() + 1 + waiting.len();
                waiting.extend([*left, left + 1]);
                Kind::Branch { rule: rule.clone(), gain: *gain, left: renumbered as u32 }
            } else {
                leaf_numbers[id] = bounds.len();
                bounds.push(std::mem::take(&mut self.nodes[id].bounds));
                Kind::Leaf { values: Values::new() }
            });
        }
        let tips =
            self.nodes.drain(..).enumerate().filter_map(|(id, DraftNode { branch, rows, .. })| {
                let first_leaf = leaf_numbers[branch.as_ref().map_or(id, |branch| branch.left)];
                Some(Tip { first_leaf, rule: branch.map(|branch| branch.rule), rows: rows? })
            });
        (Shape { kinds, bounds }, tips.collect())
    }
}

/// A finished tree but for its leaves' values.
pub struct Shape {
    kinds: Vec<Kind>,
    /// For each leaf.
    pub bounds: Vec<Channels<Bounds>>,
}

impl Shape {
    /// The tree, given each leaf's values and cover.
    pub fn with_leaves(
        self,
        output: usize,
        mut leaves: impl DoubleEndedIterator<Item = (Values, f64)>,
    ) -> Result<Tree> {
        let mut nodes: Vec<_> =
            self.kinds.into_iter().map(|kind| Node { kind, cover: 0.0 }).collect();
        for id in (0..nodes.len()).rev() {
            if let Kind::Branch { left, .. } = nodes[id].kind {
                nodes[id].cover = nodes[left as usize].cover + nodes[left as usize + 1].cover;
            } else if let Some((values, cover)) = leaves.next_back() {
                nodes[id] = Node { kind: Kind::Leaf { values }, cover };
            }
        }
        Tree::new(nodes, output, Vec::new())
    }
}
