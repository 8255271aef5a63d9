//! What constraints leave open to a node, given the splits above it.

use std::borrow::Cow;

use smallvec::smallvec;

use crate::Params;
use crate::gradient::Pair;
use crate::model::{Rule, Test};
use crate::split::{Bounds, Channels, Regularization};

#[derive(Clone)]
pub struct Limits {
    /// One for each output.
    pub bounds: Channels<Bounds>,
    /// The distinct features on the path, if there are interaction constraints.
    path: Vec<usize>,
}

impl Limits {
    pub fn for_root(outputs: usize) -> Self {
        Self { bounds: smallvec![Bounds::OPEN; outputs], path: Vec::new() }
    }

    /// After a split on a constrained feature, the point midway between the children's weights
    /// parts all that is below one from all that is below the other.
    pub fn for_children(mut self, rule: &Rule, sums: &[[Pair; 2]], params: &Params) -> [Self; 2] {
        let feature = rule.feature as usize;
        if params.interaction_constraints.is_some() && !self.path.contains(&feature) {
            self.path.push(feature);
        }
        let (mut left, mut right) = (self.clone(), self);
        if params.direction(feature) != 0 {
            let regularization = Regularization::new(params);
            for ((left, right), sums) in left.bounds.iter_mut().zip(&mut right.bounds).zip(sums) {
                let weights = sums.map(|sum| regularization.weight(sum, *left));
                // Missing values may score above the others or below.
                let is_of_gaps = rule.test == Test::Below(f64::NEG_INFINITY);
                let rises = if is_of_gaps {
                    weights[0] <= weights[1]
                } else {
                    params.direction(feature) > 0
                };
                let (lower, upper) = if rises { (left, right) } else { (right, left) };
                let middle = weights[0].midpoint(weights[1]);
                (lower.most, upper.least) = (middle, middle);
            }
        }
        [left, right]
    }

    /// Keeps the features that are on the path, or in a group that holds all of the path.
    pub fn narrow<'a>(&self, drawn: Cow<'a, [bool]>, params: &Params) -> Cow<'a, [bool]> {
        let (Some(groups), false) = (&params.interaction_constraints, self.path.is_empty()) else {
            return drawn;
        };
        let groups =
            groups.iter().filter(|group| self.path.iter().all(|feature| group.contains(feature)));
        let mut allowed = vec![false; drawn.len()];
        groups.flatten().chain(&self.path).for_each(|&feature| allowed[feature] = drawn[feature]);
        allowed.into()
    }
}
