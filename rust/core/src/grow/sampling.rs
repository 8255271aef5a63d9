//! Which rows and features a tree may use.

use std::borrow::Cow;

use crate::data::{Role, Run};
use crate::random::Key;
use crate::{Params, Share};

/// The streams under a tree's key.
#[derive(Clone, Copy)]
enum Stream {
    Rows,
    TreeFeatures,
    LevelFeatures,
    Nodes,
}

/// One tree's random choices.
pub struct Draws<'a> {
    params: &'a Params,
    key: Key,
    /// For each feature, whether the tree may use it.
    pub tree_features: Vec<bool>,
}

impl<'a> Draws<'a> {
    pub fn new(params: &'a Params, features: usize, key: Key) -> Self {
        let all = (0..features).map(|f| params.feature_weights.get(f) != Some(&0.0)).collect();
        let drawn =
            thin(all, params.colsample_bytree, params, key.child(Stream::TreeFeatures as u64));
        Self { params, key, tree_features: drawn.into_owned() }
    }

    /// The rows of a run that are in the tree's sample, and any others.
    pub fn sample<'r>(
        &self,
        run: Run<'r>,
        chances: Option<&[f64]>,
        share: &Share,
    ) -> (Run<'r>, Option<Run<'r>>) {
        let (key, subsample, base) =
            (self.key.child(Stream::Rows as u64), self.params.subsample, run.base as usize);
        let row = |offset: u16| base + usize::from(offset);
        let draw = |offset: u16| key.child(share.number_of(row(offset)) as u64);
        let [sampled, others] = match chances {
            Some(chances) => run.split(|offset| draw(offset).chance(chances[row(offset)])),
            None if subsample < 1.0 => run.split(|offset| draw(offset).chance(subsample)),
            None => return (run, None),
        };
        (sampled, Some(Run { role: Role::Unsampled, ..others }))
    }

    /// The root's key. A child's is `parent.child(side)`, so it depends on the path alone.
    pub fn root(&self) -> Key {
        self.key.child(Stream::Nodes as u64)
    }

    /// For each feature, whether the given node may use it.
    pub fn node_features(&self, depth: usize, node: Key) -> Cow<'_, [bool]> {
        let level = self.key.child(Stream::LevelFeatures as u64).child(depth as u64);
        let by_level =
            thin((&self.tree_features).into(), self.params.colsample_bylevel, self.params, level);
        // Streams 0 and 1 are the node's children.
        thin(by_level, self.params.colsample_bynode, self.params, node.child(2))
    }
}

/// Keeps a share of the features that are drawn so far, rounded down but at least one.
fn thin<'a>(mut drawn: Cow<'a, [bool]>, share: f64, params: &Params, key: Key) -> Cow<'a, [bool]> {
    if share < 1.0 {
        let mut features: Vec<usize> = (0..drawn.len()).filter(|&feature| drawn[feature]).collect();
        // The nudge makes 0.29 of 100 features 29, not 28.
        let kept = ((share * features.len() as f64 + 1e-9) as usize).max(1);
        if kept < features.len() {
            if params.feature_weights.is_empty() {
                features.select_nth_unstable_by_key(kept, |&feature| key.child(feature as u64));
            } else {
                features
                    .sort_by_cached_key(|&f| key.child(f as u64).wait(params.feature_weights[f]));
            }
            features[kept..].iter().for_each(|&feature| drawn.to_mut()[feature] = false);
        }
    }
    drawn
}
