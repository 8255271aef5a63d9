//! XGBoost's JSON and UBJSON files, from 1.0 on.
//!
//! Unknown keys around the trees are refused, since a later release may add one that changes what
//! the trees mean.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::numbers::Numbers;
use super::{Content, Foreign, ForeignNode, in_tree, link_up, ubjson};
use crate::error::ensure;
use crate::model::{Rule, Test, Values, even_rounds};
use crate::{Error, Result, Tree};

pub const MAKER: &str = "XGBoost";

/// Settings, whose values are all text.
type Settings = BTreeMap<String, String>;

#[derive(Deserialize)]
struct File<'a> {
    version: [u32; 3],
    #[serde(borrow)]
    learner: Learner<'a>,
}

#[derive(Deserialize, Serialize)]
struct Learner<'a> {
    #[serde(borrow, skip_serializing)]
    gradient_booster: Booster<'a>,
    learner_model_param: Settings,
    objective: Value,
    #[serde(default)]
    attributes: Settings,
    #[serde(default)]
    feature_names: Vec<String>,
    #[serde(default)]
    feature_types: Vec<String>,
}

/// DART's weights have been kept beside a nested booster, beside the model, and inside it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Booster<'a> {
    name: String,
    #[serde(borrow)]
    model: Option<Ensemble<'a>>,
    gbtree: Option<Box<Booster<'a>>>,
    weight_drop: Vec<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Ensemble<'a> {
    gbtree_model_param: Settings,
    #[serde(borrow)]
    trees: Vec<TreeFile<'a>>,
    tree_info: Vec<usize>,
    iteration_indptr: Option<Vec<usize>>,
    weight_drop: Vec<f64>,
    cats: Value,
    /// These two belong to gblinear, which is refused by its name.
    #[serde(rename = "weights")]
    _weights: IgnoredAny,
    #[serde(rename = "boosted_rounds")]
    _boosted_rounds: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TreeFile<'a> {
    id: usize,
    tree_param: Settings,
    #[serde(borrow)]
    left_children: Numbers<'a>,
    right_children: Numbers<'a>,
    split_indices: Numbers<'a>,
    split_conditions: Numbers<'a>,
    default_left: Numbers<'a>,
    base_weights: Numbers<'a>,
    #[serde(default)]
    leaf_weights: Numbers<'a>,
    #[serde(default)]
    loss_changes: Numbers<'a>,
    #[serde(default)]
    sum_hessian: Numbers<'a>,
    #[serde(default)]
    split_type: Numbers<'a>,
    #[serde(default)]
    categories: Vec<u32>,
    #[serde(default)]
    categories_nodes: Vec<usize>,
    #[serde(default)]
    categories_segments: Vec<usize>,
    #[serde(default)]
    categories_sizes: Vec<usize>,
    #[serde(default, rename = "parents")]
    _parents: Numbers<'a>,
    #[serde(default, rename = "leaf_child_counts")]
    _leaf_child_counts: IgnoredAny,
}

pub fn read_json(file: &[u8]) -> Result<Foreign> {
    convert(serde_json::from_slice(&standard_json(file)).map_err(Error::invalid)?)
}

pub fn read_ubjson(file: &[u8]) -> Result<Foreign> {
    convert(ubjson::from_slice(file).map_err(Error::invalid)?)
}

/// Replaces the bare `NaN` and `Infinity`, which JSON lacks, by numbers that overflow float32.
/// No value is below NaN, so as a threshold it is −∞.
fn standard_json(file: &[u8]) -> Cow<'_, [u8]> {
    let (mut mended, mut copied, mut at) = (Vec::new(), 0, 0);
    while let Some(skip) = file.get(at..).and_then(|rest| memchr::memchr3(b'"', b'N', b'I', rest)) {
        at += skip;
        let words = [("NaN", "-1e39"), ("Infinity", "1e39")];
        if let Some((word, number)) = words.iter().find(|w| file[at..].starts_with(w.0.as_bytes()))
        {
            mended.extend_from_slice(&file[copied..at]);
            mended.extend_from_slice(number.as_bytes());
            copied = at + word.len();
        } else if file[at] == b'"' {
            at += 1;
            while let Some(&byte) = file.get(at).filter(|&&byte| byte != b'"') {
                at += if byte == b'\\' { 2 } else { 1 };
            }
        }
        at = copied.max(at + 1);
    }
    if copied == 0 {
        return file.into();
    }
    mended.extend_from_slice(&file[copied..]);
    mended.into()
}

fn convert(File { version, mut learner }: File) -> Result<Foreign> {
    let Booster { name, model, gbtree, weight_drop } =
        std::mem::take(&mut learner.gradient_booster);
    ensure!(
        ["gbtree", "dart"].contains(&&*name),
        "its booster is {name}; only trees can be loaded"
    );
    let model = model.or(gbtree.and_then(|nested| nested.model));
    let model = model.ok_or_else(|| Error::invalid("its booster has no model"))?;
    let weights = if weight_drop.is_empty() { &model.weight_drop } else { &weight_drop };
    let count = setting(&model.gbtree_model_param, "num_trees", None)?;
    ensure!(
        [model.trees.len(), model.tree_info.len()] == [count; 2]
            && (weights.len() == count || (weights.is_empty() && name != "dart")),
        "its trees, tree_info and weight_drop do not all match num_trees, {count}"
    );
    let trees = model.trees.iter().zip(&model.tree_info).enumerate().map(|(i, (tree, &output))| {
        in_tree(
            i,
            tree.convert(i, output, weights.get(i).map_or(1.0, |&weight| (weight as f32).into())),
        )
    });
    let trees = trees.collect::<Result<_>>()?;
    let round_ends = model.round_ends(&learner.learner_model_param)?;
    let facts = json!({ "version": version, "learner": learner, "cats": model.cats });
    Ok(Foreign { maker: MAKER, trees, round_ends, facts })
}

fn setting(settings: &Settings, name: &str, default: Option<usize>) -> Result<usize> {
    let value = settings.get(name).map_or(default, |text| text.parse().ok());
    value.ok_or_else(|| Error::invalid(format_args!("its {name} is not a count")))
}

impl Ensemble<'_> {
    fn round_ends(&self, learner: &Settings) -> Result<Vec<usize>> {
        if let Some(starts) = &self.iteration_indptr {
            ensure!(starts.first() == Some(&0), "its iteration_indptr does not start at 0");
            return Ok(starts[1..].into());
        }
        let outputs =
            setting(learner, "num_class", None)?.max(setting(learner, "num_target", Some(1))?);
        // Before 1.6 a forest's size was not saved, but with several outputs their order shows it.
        let first_run = self.tree_info.iter().take_while(|&&output| output == 0).count();
        let shown = if outputs > 1 { first_run } else { 1 };
        let parallel = setting(&self.gbtree_model_param, "num_parallel_tree", Some(shown))?;
        Ok(even_rounds(self.trees.len(), outputs.saturating_mul(parallel).max(1)))
    }
}

impl TreeFile<'_> {
    fn convert(&self, position: usize, output: usize, weight: f64) -> Result<Arc<Tree>> {
        ensure!(self.id == position, "the id is {}", self.id);
        let count = setting(&self.tree_param, "num_nodes", None)?;
        let width = setting(&self.tree_param, "size_leaf_vector", Some(1))?.max(1);
        let lengths = [
            self.left_children.len(),
            self.right_children.len(),
            self.split_indices.len(),
            self.split_conditions.len(),
            self.default_left.len(),
            if self.split_type.len() == 0 { count } else { self.split_type.len() },
        ];
        ensure!(lengths == [count; 6], "the lists do not all match num_nodes, {count}");
        // Lists are cut from shared ones, so many nodes could claim the same long stretch.
        let mut budget = self.categories.len() + self.base_weights.len() + count;
        budget += self.leaf_weights.len();
        link_up(0, 0..count as i64, output, |id| {
            let node = id as usize;
            let (content, size) = if self.left_children.whole(node) == Some(-1) {
                self.values(node, width, weight).map(|values| (Content::Leaf(values), width))
            } else {
                self.branch(node)
            }
            .ok_or_else(|| {
                Error::invalid(format_args!("node {node} has bad indices, type or values"))
            })?;
            budget = budget
                .checked_sub(size)
                .ok_or_else(|| Error::invalid("nodes share their lists"))?;
            let cover = self.sum_hessian.single(node).unwrap_or(0.0);
            Ok(ForeignNode { number: node as u32, cover, content })
        })
    }

    #[inline]
    fn values(&self, node: usize, width: usize, weight: f64) -> Option<Values> {
        let (list, position) = match self.leaf_weights {
            _ if width == 1 => return Some([self.split_conditions.single(node)? * weight].into()),
            Numbers::Absent => (&self.base_weights, node),
            _ => (&self.leaf_weights, self.right_children.whole(node)?),
        };
        let first = position.checked_mul(width)?;
        (first..first.checked_add(width)?).map(|i| Some(list.single(i)? * weight)).collect()
    }

    /// The branch, and the number of codes that it lists.
    #[inline]
    fn branch(&self, node: usize) -> Option<(Content, usize)> {
        let mut children = [self.left_children.whole(node)?, self.right_children.whole(node)?];
        let mut missing_left = self.default_left.whole::<u8>(node).filter(|&flag| flag <= 1)? == 1;
        let (test, size) =
            match if self.split_type.len() == 0 { 0 } else { self.split_type.whole(node)? } {
                0u8 => (Test::Below(self.split_conditions.single(node)?.max(f64::NEG_INFINITY)), 0),
                1 => {
                    let mut codes = self.codes(node)?.to_vec();
                    let size = codes.len();
                    codes.sort_unstable();
                    codes.dedup();
                    // XGBoost's sets go right, and ours left.
                    children.reverse();
                    missing_left = !missing_left;
                    (Test::Among(codes.into()), size)
                }
                _ => return None,
            };
        let rule = Rule { feature: self.split_indices.whole(node)?, test, missing_left };
        let gain = self.loss_changes.single(node).unwrap_or(0.0);
        Some((Content::Branch { rule, gain, children }, size))
    }

    fn codes(&self, node: usize) -> Option<&[u32]> {
        let position = self.categories_nodes.binary_search(&node).ok()?;
        let rest = self.categories.get(*self.categories_segments.get(position)?..)?;
        rest.get(..*self.categories_sizes.get(position)?)
    }
}
