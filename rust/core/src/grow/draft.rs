//! A tree while it is being grown.

use std::collections::VecDeque;

use crate::data::Rows;
use crate::model::{Kind, Node, Rule};
use crate::split::Split;
use crate::{Result, Tree};

enum DraftNode<'a> {
    /// Its children are `left` and `left + 1`.
    Branch { rule: Rule, gain: f64, left: usize },
    Leaf(Rows<'a>),
}

impl Default for DraftNode<'_> {
    fn default() -> Self {
        Self::Leaf(Rows::default())
    }
}

/// Nodes in the order that threads happened to make them, a child always after its parent.
pub struct Draft<'a> {
    nodes: Vec<DraftNode<'a>>,
}

impl<'a> Draft<'a> {
    pub const ROOT: usize = 0;

    pub fn new() -> Self {
        Self { nodes: vec![DraftNode::default()] }
    }

    /// Gives a node two children, and returns the left one.
    pub fn split(&mut self, id: usize, split: &Split) -> usize {
        let left = self.nodes.len();
        self.nodes[id] = DraftNode::Branch { rule: split.rule, gain: split.gain, left };
        self.nodes.resize_with(left + 2, DraftNode::default);
        left
    }

    /// Makes a node a leaf.
    pub fn close(&mut self, id: usize, rows: Rows<'a>) {
        self.nodes[id] = DraftNode::Leaf(rows);
    }

    /// From the bottom up, undoes each split into two leaves that gains less than `least_gain`.
    pub fn prune(&mut self, least_gain: f64) {
        for id in (0..self.nodes.len()).rev() {
            if let DraftNode::Branch { gain, left, .. } = self.nodes[id]
                && gain < least_gain
                && let [DraftNode::Leaf(a), DraftNode::Leaf(b)] = &mut self.nodes[left..left + 2]
            {
                let rows = Rows::new(a.runs.drain(..).chain(b.runs.drain(..)));
                self.close(id, rows);
            }
        }
    }

    /// Renumbers the nodes level by level, and returns them with the rows of each leaf.
    pub fn finish(mut self) -> (Shape, Vec<Rows<'a>>) {
        let (mut kinds, mut leaves) = (Vec::new(), Vec::new());
        let mut waiting = VecDeque::from([Self::ROOT]);
        while let Some(id) = waiting.pop_front() {
            kinds.push(match std::mem::take(&mut self.nodes[id]) {
                DraftNode::Branch { rule, gain, left } => {
                    let renumbered = kinds.len() + 1 + waiting.len();
                    waiting.extend([left, left + 1]);
                    Kind::Branch { rule, gain, left: renumbered as u32 }
                }
                DraftNode::Leaf(rows) => {
                    leaves.push(rows);
                    Kind::Leaf { value: 0.0 }
                }
            });
        }
        (Shape(kinds), leaves)
    }
}

/// A finished tree but for its leaves' values.
pub struct Shape(Vec<Kind>);

impl Shape {
    /// The tree, given each leaf's value and cover.
    pub fn with_leaves(self, mut leaves: impl DoubleEndedIterator<Item = (f64, f64)>) -> Result<Tree> {
        let mut nodes: Vec<_> = self.0.into_iter().map(|kind| Node { kind, cover: 0.0 }).collect();
        for id in (0..nodes.len()).rev() {
            if let Kind::Branch { left, .. } = nodes[id].kind {
                nodes[id].cover = nodes[left as usize].cover + nodes[left as usize + 1].cover;
            } else if let Some((value, cover)) = leaves.next_back() {
                nodes[id] = Node { kind: Kind::Leaf { value }, cover };
            }
        }
        Tree::new(nodes)
    }
}
