//! What constraints leave open to a node, given the splits above it.

use std::borrow::Cow;

use smallvec::smallvec;

use crate::Params;
use crate::gradient::Pair;
use crate::model::Rule;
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
        let (mut lower, mut upper) = (self.clone(), self);
        if params.direction(feature) != 0 {
            let regularization = Regularization::new(params);
            for ((lower, upper), sums) in lower.bounds.iter_mut().zip(&mut upper.bounds).zip(sums) {
                let [left, right] = sums.map(|sum| regularization.weight(sum, *lower));
                let middle = left.midpoint(right);
                (lower.most, upper.least) = (middle, middle);
            }
        }
        if params.direction(feature) < 0 { [upper, lower] } else { [lower, upper] }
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
