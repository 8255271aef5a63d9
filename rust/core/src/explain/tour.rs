//! A tree laid out for explaining: its branches, and a walk around them that needs no recursion.

use std::collections::HashMap;

use super::branch::{Above, Branch, ROOT, edges_from};
use super::keys::Coding;
use crate::kernels::memory::{collect, zeroed, zeroed_matrix};
use crate::kernels::twigs::Fork;
use crate::model::Kind;
use crate::{Result, Tree};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Move {
    Down,
    Up,
    /// Down and straight back up, at a branch of two leaves.
    Turn,
}

/// A visit to a branch, depth first.
#[derive(Clone, Copy)]
pub struct Step {
    pub kind: Move,
    pub branch: u32,
    pub level: u32,
    /// Edges are numbered by level, so that only one path's need room.
    pub above: Above,
    /// The feature that the entry is an edge on; at the root, the branch's own.
    pub entry_feature: u32,
}

#[derive(Default)]
pub struct Tour {
    /// Children before their parents, as the steps leave them.
    pub branches: Vec<Branch>,
    pub steps: Vec<Step>,
    /// The edges that end in leaves.
    pub leaves: Vec<u32>,
    /// For each of the tree's outputs, the value of the leaf on each edge.
    values: Vec<f64>,
    /// The most branches on a path.
    pub depth: usize,
    /// The most distinct features on a path.
    pub most_features: usize,
}

/// A node that is yet to be entered or left.
enum Visit {
    Enter { node: usize, place: usize, edge: Edge },
    Leave { step: Step, earlier: Option<Edge> },
}

/// An edge, under both its numbers.
#[derive(Clone, Copy)]
struct Edge {
    by_place: u32,
    by_level: u32,
    feature: u32,
    reach: f64,
}

impl Edge {
    const ROOT: Self =
        Self { by_place: ROOT as u32, by_level: ROOT as u32, feature: 0, reach: 1.0 };
}

/// A tour in the making.
struct Guide<'a> {
    tour: Tour,
    tree: &'a Tree,
    forks: &'a [Fork],
    coding: &'a Coding,
    /// The number of branches from each node down.
    sizes: Vec<usize>,
    /// The last edge on each feature of the path.
    latest: HashMap<u32, Edge>,
    waiting: Vec<Visit>,
}

impl Tour {
    /// Lays a tree out, given the fork of each of its nodes.
    pub fn new(tree: &Tree, forks: &[Fork], coding: &Coding) -> Result<Self> {
        let sizes = branch_counts(tree)?;
        let count = sizes[0];
        let tour = Self {
            branches: collect(count, [])?,
            steps: collect(2 * count, [])?,
            leaves: collect(count + 1, [])?,
            values: zeroed_matrix(tree.width(), 2 * count + 2)?,
            ..Self::default()
        };
        let root = Visit::Enter { node: 0, place: count.saturating_sub(1), edge: Edge::ROOT };
        let (latest, waiting) = (HashMap::new(), vec![root]);
        let mut guide = Guide { tour, tree, forks, coding, sizes, latest, waiting };
        let mut entered = Vec::new();
        while let Some(visit) = guide.waiting.pop() {
            match visit {
                Visit::Enter { node, place, edge } => {
                    entered.extend(guide.enter(node, place, edge));
                }
                Visit::Leave { step, earlier } => {
                    guide.leave(entered.pop().expect("it has been entered"), step, earlier);
                }
            }
        }
        Ok(guide.tour)
    }

    pub fn edges(&self) -> usize {
        2 * self.branches.len() + 2
    }

    /// The value of the leaf on each edge, for one of the tree's outputs.
    pub fn values(&self, column: usize) -> &[f64] {
        &self.values[column * self.edges()..][..self.edges()]
    }
}

impl Guide<'_> {
    /// Notes a leaf's values, or steps down to a branch, which will have the given place.
    fn enter(&mut self, node: usize, place: usize, edge: Edge) -> Option<Branch> {
        let nodes = self.tree.nodes();
        let Kind::Branch { ref rule, left, .. } = nodes[node].kind else {
            let slots = self.tour.values[edge.by_place as usize..].iter_mut();
            let slots = slots.step_by(2 * self.sizes[0] + 2);
            slots.zip(nodes[node].values()).for_each(|(slot, value)| *slot = *value);
            self.tour.leaves.push(edge.by_place);
            return None;
        };
        let (left, level) = (left as usize, edge.by_level / 2);
        let is_right_rare = nodes[left + 1].cover < nodes[left].cover;
        let children = if is_right_rare { [left + 1, left] } else { [left, left + 1] };
        let feature = self.coding.position(rule.feature as usize);
        if level > 0 {
            self.latest.insert(edge.feature, edge);
        }
        let earlier = self.latest.get(&feature).copied();
        let last = earlier.unwrap_or(Edge::ROOT);
        let (input, limit) = self.coding.comparison(&self.forks[node]);
        let branch = Branch {
            feature,
            input,
            limit,
            is_right_rare,
            is_leaf: children.map(|child| self.sizes[child] == 0),
            share: share(children.map(|child| nodes[child].cover)),
            reach: last.reach,
            above: Above { entry: edge.by_place, earlier: last.by_place },
        };
        let step = Step {
            kind: Move::Down,
            branch: place as u32,
            level,
            above: Above { entry: edge.by_level, earlier: last.by_level },
            entry_feature: if level > 0 { edge.feature } else { feature },
        };
        let features = self.latest.len() + usize::from(earlier.is_none());
        self.tour.most_features = self.tour.most_features.max(features);
        self.tour.depth = self.tour.depth.max(level as usize + 1);
        self.tour.steps.extend((branch.is_leaf != [true; 2]).then_some(step));
        self.waiting.push(Visit::Leave { step, earlier });
        self.queue(children, &branch, step);
        Some(branch)
    }

    /// The rare child is entered first, so the common one's branches come just before their parent.
    fn queue(&mut self, children: [usize; 2], branch: &Branch, step: Step) {
        let mut end = step.branch as usize;
        for side in [1, 0] {
            let edge = Edge {
                by_place: edges_from(step.branch as usize)[side] as u32,
                by_level: edges_from(step.level as usize)[side] as u32,
                feature: branch.feature,
                reach: branch.reaches()[side],
            };
            let (node, place) = (children[side], end.saturating_sub(1));
            self.waiting.push(Visit::Enter { node, place, edge });
            end -= self.sizes[node];
        }
    }

    fn leave(&mut self, branch: Branch, step: Step, earlier: Option<Edge>) {
        match earlier {
            Some(edge) => self.latest.insert(branch.feature, edge),
            None => self.latest.remove(&branch.feature),
        };
        let kind = if branch.is_leaf == [true; 2] { Move::Turn } else { Move::Up };
        self.tour.steps.push(Step { kind, ..step });
        self.tour.branches.push(branch);
    }
}

fn branch_counts(tree: &Tree) -> Result<Vec<usize>> {
    let mut sizes = zeroed(tree.nodes().len())?;
    for (id, node) in tree.nodes().iter().enumerate().rev() {
        if let Kind::Branch { left, .. } = node.kind {
            sizes[id] = 1 + sizes[left as usize] + sizes[left as usize + 1];
        }
    }
    Ok(sizes)
}

/// Of the children's covers, which a file may not have adding up to their parent's.
fn share([rare, common]: [f64; 2]) -> f64 {
    if common == 0.0 { 0.5 } else { 1.0 / (1.0 + common / rare) }
}
