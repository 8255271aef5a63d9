//! DART: each round leaves some trees out, and then shares their weight with the new ones.

use crate::Params;
use crate::params::{NormalizeType, SampleType};
use crate::random::Key;

/// What one round does to the trees before it.
#[derive(Clone)]
pub struct Dropout {
    /// The positions of the trees that it leaves out.
    pub trees: Vec<usize>,
    /// What it multiplies their weights by.
    pub shrinkage: f64,
    /// The weight of its own trees.
    pub new_weight: f64,
}

impl Dropout {
    /// For a round that adds `added` trees to those with these weights.
    pub fn draw(params: &Params, key: Key, weights: &[f64], added: usize) -> Self {
        let trees = if key.child(0).chance(params.skip_drop) {
            Vec::new()
        } else {
            pick(params, key, weights)
        };
        let (count, rate) = (trees.len() as f64, params.learning_rate / added as f64);
        let (shrinkage, new_weight) = match params.normalize_type {
            _ if trees.is_empty() => (1.0, 1.0),
            NormalizeType::Tree => (count / (count + rate), 1.0 / (count + rate)),
            NormalizeType::Forest => (1.0 / (1.0 + rate), 1.0 / (1.0 + rate)),
        };
        Self { trees, shrinkage, new_weight }
    }

    /// Brings the trees' weights up to the end of this round.
    pub fn apply(&self, weights: &mut Vec<f64>, added: usize) {
        self.trees.iter().for_each(|&tree| weights[tree] *= self.shrinkage);
        weights.extend(std::iter::repeat_n(self.new_weight, added));
    }
}

fn pick(params: &Params, key: Key, weights: &[f64]) -> Vec<usize> {
    if params.rate_drop == 0.0 && !params.one_drop {
        return Vec::new();
    }
    let mean = weights.iter().sum::<f64>() / weights.len() as f64;
    let odds = |tree: usize| {
        if params.sample_type == SampleType::Weighted { weights[tree] / mean } else { 1.0 }
    };
    let is_dropped =
        |&tree: &usize| key.child(1).child(tree as u64).chance(params.rate_drop * odds(tree));
    let mut trees: Vec<_> = (0..weights.len()).filter(is_dropped).collect();
    if trees.is_empty() && params.one_drop {
        trees.extend(
            (0..weights.len()).min_by_key(|&tree| key.child(2).child(tree as u64).wait(odds(tree))),
        );
    }
    trees
}
