//! The settings that shape a tree.

use serde::Deserialize;

/// Which thresholds are candidates for a split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TreeMethod {
    /// The cuts between quantile bins.
    Hist,
    /// Every midpoint between two neighbouring values in the node.
    Exact,
}

/// Training settings, with XGBoost's names and meanings.
///
/// Their ranges and defaults are declared in the Python package's `params.py`.
#[derive(Clone, Debug, Deserialize)]
pub struct Params {
    /// Multiplies every leaf weight.
    pub learning_rate: f64,
    /// The most splits on a path from the root; `None` is no limit.
    pub max_depth: Option<usize>,
    /// The least sum of Hessians in a child.
    pub min_child_weight: f64,
    /// The least gain of a split.
    pub gamma: f64,
    /// The L2 penalty on leaf weights.
    pub reg_lambda: f64,
    /// The L1 penalty on leaf weights.
    pub reg_alpha: f64,
    /// The largest magnitude of a leaf weight, before the learning rate; `None` is no limit.
    pub max_delta_step: Option<f64>,
    /// Each row's chance of being used for a tree.
    pub subsample: f64,
    /// The share of features drawn for a tree.
    pub colsample_bytree: f64,
    /// The share of the tree's features drawn for a level.
    pub colsample_bylevel: f64,
    /// The share of the level's features drawn for a node.
    pub colsample_bynode: f64,
    /// A category with fewer levels than this is split one level against the rest.
    pub max_cat_to_onehot: usize,
    /// The most levels that a split lists.
    pub max_cat_threshold: usize,
    /// How many rows a level needs in a node to be judged, and how far its mean is shrunk.
    pub cat_smooth: f64,
    /// Seeds every draw.
    pub random_state: u64,
}
