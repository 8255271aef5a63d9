//! One regression tree.

use std::sync::Arc;

use smallvec::SmallVec;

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

pub type Values = SmallVec<[f64; 1]>;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// Its children are nodes `left` and `left + 1`.
    Branch { rule: Rule, gain: f64, left: u32 },
    /// One value, or one for each output. They include the learning rate.
    Leaf { values: Values },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub kind: Kind,
    /// The sum of the Hessians of the rows that it was grown on.
    pub cover: f64,
}

impl Node {
    /// A leaf's values; a branch has none.
    #[inline]
    pub fn values(&self) -> &[f64] {
        match &self.kind {
            Kind::Leaf { values } => values,
            Kind::Branch { .. } => &[],
        }
    }
}

/// Nodes numbered level by level from the root, left to right.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    nodes: Vec<Node>,
    output: usize,
    /// What the library that made the tree calls each node; empty for a tree of our own.
    numbers: Vec<u32>,
}

impl Tree {
    /// Checks the numbering, which rules out cycles and shared or stray nodes.
    pub(crate) fn new(nodes: Vec<Node>, output: usize, numbers: Vec<u32>) -> Result<Self> {
        let width = nodes.last().map_or(0, |leaf| leaf.values().len()).max(1);
        let mut reached = 1;
        for (id, &Node { ref kind, cover }) in nodes.iter().enumerate() {
            ensure!(id < reached, "node {id} has no parent");
            ensure!(cover.is_finite() && cover >= 0.0, "node {id} has the cover {cover:?}");
            match *kind {
                Kind::Leaf { ref values } => {
                    let id = numbers.get(id).map_or(id, |&number| number as usize);
                    ensure!(values.len() == width, "leaf {id} does not have {width} values");
                    let odd = values.iter().find(|value| !value.is_finite());
                    ensure!(odd.is_none(), "leaf {id} has a value that is not finite");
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
        ensure!([0, reached].contains(&numbers.len()), "a tree's numbers do not match its nodes");
        Ok(Self { nodes, output, numbers })
    }

    /// The tree with every leaf multiplied.
    pub(crate) fn times(self: &Arc<Self>, factor: f64) -> Result<Arc<Self>> {
        if factor == 1.0 {
            return Ok(Arc::clone(self));
        }
        let mut nodes = self.nodes.clone();
        for node in &mut nodes {
            if let Kind::Leaf { values } = &mut node.kind {
                values.iter_mut().for_each(|value| *value *= factor);
            }
        }
        Self::new(nodes, self.output, self.numbers.clone()).map(Arc::new)
    }

    /// The tree with every rule changed.
    pub(crate) fn with_rules(&self, change: impl Fn(&mut Rule)) -> Arc<Self> {
        let mut tree = self.clone();
        for node in &mut tree.nodes {
            if let Kind::Branch { rule, .. } = &mut node.kind {
                change(rule);
            }
        }
        Arc::new(tree)
    }

    /// The first output that it adds to.
    pub(crate) fn output(&self) -> usize {
        self.output
    }

    /// The number of values in a leaf.
    pub(crate) fn width(&self) -> usize {
        self.nodes[self.nodes.len() - 1].values().len()
    }

    /// The most splits on a path.
    pub(crate) fn depth(&self) -> usize {
        let (mut depth, mut level_end, mut reached) = (0, 1, 1);
        for (id, node) in self.nodes.iter().enumerate() {
            if id == level_end {
                (depth, level_end) = (depth + 1, reached);
            }
            reached += 2 * usize::from(matches!(node.kind, Kind::Branch { .. }));
        }
        depth
    }

    /// What callers know a node by.
    #[inline]
    pub(crate) fn number(&self, node: usize) -> u32 {
        self.numbers.get(node).copied().unwrap_or(node as u32)
    }

    pub(crate) fn numbers(&self) -> &[u32] {
        &self.numbers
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
