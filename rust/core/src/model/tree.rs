//! One regression tree.

use crate::Result;
use crate::error::ensure;

/// Which values go left.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// Those below a threshold. −∞ sends every value right, to set the missing ones apart.
    Below(f64),
    /// These levels of a category, ascending.
    Among(Box<[u32]>),
}

/// Sends a row left or right by one feature.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub feature: u32,
    pub test: Test,
    pub missing_left: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// Its children are nodes `left` and `left + 1`.
    Branch { rule: Rule, gain: f64, left: u32 },
    /// `value` includes the learning rate.
    Leaf { value: f64 },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub kind: Kind,
    /// The sum of the Hessians of the rows that it was grown on.
    pub cover: f64,
}

/// Nodes numbered level by level from the root, left to right.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    nodes: Vec<Node>,
}

impl Tree {
    /// Checks the numbering, which rules out cycles and shared or stray nodes.
    pub(crate) fn new(nodes: Vec<Node>) -> Result<Self> {
        let mut reached = 1;
        for (id, &Node { ref kind, cover }) in nodes.iter().enumerate() {
            ensure!(id < reached, "node {id} has no parent");
            ensure!(cover.is_finite() && cover >= 0.0, "node {id} has the cover {cover:?}");
            match *kind {
                Kind::Leaf { value } => {
                    ensure!(value.is_finite(), "leaf {id} has the value {value:?}");
                }
                Kind::Branch { gain, left, .. } => {
                    ensure!(
                        left as usize == reached,
                        "node {id} has the child {left}, not {reached}"
                    );
                    ensure!(gain.is_finite(), "node {id} has the gain {gain:?}");
                    reached += 2;
                }
            }
        }
        ensure!(reached == nodes.len(), "a tree has {} nodes but needs {reached}", nodes.len());
        Ok(Self { nodes })
    }

    /// The sum of the Hessians of the rows that it was grown on.
    pub fn cover(&self) -> f64 {
        self.nodes[0].cover
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.nodes.iter().filter_map(|node| match &node.kind {
            Kind::Branch { rule, .. } => Some(rule),
            Kind::Leaf { .. } => None,
        })
    }
}
