//! The settings that shape a tree.

use serde::Deserialize;

use crate::Result;
use crate::error::ensure;

/// Which thresholds are candidates for a split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TreeMethod {
    /// The cuts between quantile bins.
    Hist,
    /// Every midpoint between two neighbouring values in the node.
    Exact,
    /// The cuts between bins that are drawn again each round, with equal sums of Hessians.
    Approx,
}

/// Which node is split next, when only so many can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GrowPolicy {
    /// The shallowest.
    Depthwise,
    /// The one that gains most.
    Lossguide,
}

/// How `subsample` picks rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SamplingMethod {
    /// All alike.
    Uniform,
    /// By the size of their gradients.
    GradientBased,
}

/// How several outputs are fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MultiStrategy {
    /// Each has its own trees.
    OneOutputPerTree,
    /// They share trees, whose leaves hold a value for each.
    MultiOutputTree,
}

/// How DART picks trees to drop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SampleType {
    /// All alike.
    Uniform,
    /// By their weights.
    Weighted,
}

/// What DART makes a new tree weigh as much as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NormalizeType {
    /// Each dropped tree.
    Tree,
    /// All the dropped trees together.
    Forest,
}

/// Training settings, with XGBoost's names and meanings.
///
/// Their ranges are declared, and checked, in the Python package's `params.py`.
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
    /// Whether each feature offers a node just one threshold, drawn at random.
    pub extra_trees: bool,
    /// Seeds every draw.
    pub random_state: u64,
    /// Which thresholds are tried. The bins must have been made for it.
    pub tree_method: TreeMethod,
    /// The most bins for a feature, when they are drawn again.
    pub max_bin: Option<usize>,
    /// The most leaves in a tree; `None` is no limit.
    pub max_leaves: Option<usize>,
    /// The order of splits under `max_leaves`.
    pub grow_policy: GrowPolicy,
    /// The least number of sampled rows in a child.
    pub min_samples_leaf: usize,
    /// For each feature, 1 if margins may only rise with it, −1 if only fall, or 0. Or empty.
    pub monotone_constraints: Vec<i8>,
    /// The groups of features that may share a path; `None` is no limit.
    pub interaction_constraints: Option<Vec<Vec<usize>>>,
    /// Each feature's weight in the draws of columns. Or empty.
    pub feature_weights: Vec<f64>,
    /// How rows are drawn.
    pub sampling_method: SamplingMethod,
    /// The trees that each output gets in a round, which share the learning rate.
    pub num_parallel_tree: usize,
    /// Whether outputs share trees.
    pub multi_strategy: MultiStrategy,
    /// Each tree's chance of being dropped for a round.
    pub rate_drop: f64,
    /// A round's chance of dropping none.
    pub skip_drop: f64,
    /// Whether a round that is not skipped drops one tree at least.
    pub one_drop: bool,
    /// How dropped trees are picked.
    pub sample_type: SampleType,
    /// How they and the new trees are scaled.
    pub normalize_type: NormalizeType,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            learning_rate: 0.3,
            max_depth: Some(6),
            min_child_weight: 1.0,
            gamma: 0.0,
            reg_lambda: 1.0,
            reg_alpha: 0.0,
            max_delta_step: None,
            subsample: 1.0,
            colsample_bytree: 1.0,
            colsample_bylevel: 1.0,
            colsample_bynode: 1.0,
            max_cat_to_onehot: 4,
            max_cat_threshold: 64,
            cat_smooth: 10.0,
            extra_trees: false,
            random_state: 0,
            tree_method: TreeMethod::Hist,
            max_bin: None,
            max_leaves: None,
            grow_policy: GrowPolicy::Depthwise,
            min_samples_leaf: 1,
            monotone_constraints: Vec::new(),
            interaction_constraints: None,
            feature_weights: Vec::new(),
            sampling_method: SamplingMethod::Uniform,
            num_parallel_tree: 1,
            multi_strategy: MultiStrategy::OneOutputPerTree,
            rate_drop: 0.0,
            skip_drop: 0.0,
            one_drop: false,
            sample_type: SampleType::Uniform,
            normalize_type: NormalizeType::Tree,
        }
    }
}

impl Params {
    /// Checks what would otherwise be out of bounds.
    pub(crate) fn check(&self, features: usize) -> Result<()> {
        let lengths = [self.monotone_constraints.len(), self.feature_weights.len()];
        let mut grouped = self.interaction_constraints.iter().flatten().flatten();
        let fit =
            lengths.iter().all(|len| [0, features].contains(len)) && grouped.all(|&f| f < features);
        ensure!(fit, "the constraints and feature weights do not fit {features} features");
        ensure!(
            self.num_parallel_tree > 0 && self.max_leaves != Some(0),
            "a count of trees or leaves is 0"
        );
        Ok(())
    }

    /// A feature's monotone constraint.
    pub(crate) fn direction(&self, feature: usize) -> i8 {
        self.monotone_constraints.get(feature).copied().unwrap_or(0)
    }
}
