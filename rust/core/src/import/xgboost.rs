//! XGBoost's JSON and UBJSON files, from 1.0 on.
//!
//! Unknown keys around the trees are refused, since a later release may add one that changes what
//! the trees mean.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::{self, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::{Content, Foreign, ForeignNode, in_tree, link_up, ubjson};
use crate::error::ensure;
use crate::model::{Rule, Test, Values, even_rounds};
use crate::{Error, Result, Tree};

pub const MAKER: &str = "XGBoost";

/// Settings, whose values are all text.
type Settings = BTreeMap<String, String>;

#[derive(Deserialize)]
struct File {
    version: [u32; 3],
    learner: Learner,
}

#[derive(Deserialize, Serialize)]
struct Learner {
    #[serde(skip_serializing)]
    gradient_booster: Booster,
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
struct Booster {
    name: String,
    model: Option<Ensemble>,
    gbtree: Option<Box<Booster>>,
    weight_drop: Vec<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Ensemble {
    gbtree_model_param: Settings,
    trees: Vec<TreeFile>,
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
struct TreeFile {
    id: usize,
    tree_param: Settings,
    left_children: Vec<i32>,
    right_children: Vec<i32>,
    split_indices: Vec<u32>,
    split_conditions: Vec<f64>,
    default_left: Vec<Flag>,
    base_weights: Vec<f64>,
    leaf_weights: Option<Vec<f64>>,
    #[serde(default)]
    loss_changes: Vec<f64>,
    #[serde(default)]
    sum_hessian: Vec<f64>,
    #[serde(default)]
    split_type: Vec<u8>,
    #[serde(default)]
    categories: Vec<u32>,
    #[serde(default)]
    categories_nodes: Vec<usize>,
    #[serde(default)]
    categories_segments: Vec<usize>,
    #[serde(default)]
    categories_sizes: Vec<usize>,
    #[serde(default, rename = "parents")]
    _parents: IgnoredAny,
    #[serde(default, rename = "leaf_child_counts")]
    _leaf_child_counts: IgnoredAny,
}

/// A boolean, which since 1.6 is written as a number.
struct Flag(bool);

impl<'a> Deserialize<'a> for Flag {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        match Value::deserialize(from)? {
            Value::Bool(flag) => Ok(Self(flag)),
            number if number == 0 || number == 1 => Ok(Self(number == 1)),
            _ => Err(de::Error::custom("default_left must hold 0 or 1")),
        }
    }
}

pub fn read_json(file: &[u8]) -> Result<Foreign> {
    convert(serde_json::from_slice(&standard_json(file)).map_err(invalid)?)
}

pub fn read_ubjson(file: &[u8]) -> Result<Foreign> {
    convert(ubjson::from_slice(file).map_err(invalid)?)
}

fn invalid(error: impl ToString) -> Error {
    Error::Invalid(error.to_string())
}

/// Replaces the bare `NaN` and `Infinity`, which JSON lacks, by numbers that overflow float32.
/// No value is below NaN, so as a threshold it is −∞.
fn standard_json(file: &[u8]) -> Cow<'_, [u8]> {
    let (mut mended, mut copied, mut at) = (Vec::new(), 0, 0);
    while let Some(skip) = file.get(at..).and_then(|rest| memchr::memchr3(b'"', b'N', b'I', rest)) {
        at += skip;
        let words = [("NaN", "-1e39"), ("Infinity", "1e39")];
        if let Some((word, number)) = words.iter().find(|w| file[at..].starts_with(w.0.as_bytes())) {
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
    let Booster { name, model, gbtree, weight_drop } = std::mem::take(&mut learner.gradient_booster);
    ensure!(["gbtree", "dart"].contains(&&*name), "its booster is {name}; only trees can be loaded");
    let model = model.or(gbtree.and_then(|nested| nested.model));
    let model = model.ok_or_else(|| invalid("its booster has no model"))?;
    let weights = if weight_drop.is_empty() { &model.weight_drop } else { &weight_drop };
    let count = setting(&model.gbtree_model_param, "num_trees", None)?;
    ensure!(
        [model.trees.len(), model.tree_info.len()] == [count; 2]
            && (weights.len() == count || (weights.is_empty() && name != "dart")),
        "its trees, tree_info and weight_drop do not all match num_trees, {count}"
    );
    let trees = model.trees.iter().zip(&model.tree_info).enumerate().map(|(i, (tree, &output))| {
        in_tree(i, tree.convert(i, output, weights.get(i).map_or(1.0, |&weight| single(weight))))
    });
    let trees = trees.collect::<Result<_>>()?;
    let round_ends = model.round_ends(&learner.learner_model_param)?;
    let facts = json!({ "version": version, "learner": learner, "cats": model.cats });
    Ok(Foreign { maker: MAKER, trees, round_ends, facts })
}

fn setting(settings: &Settings, name: &str, default: Option<usize>) -> Result<usize> {
    let value = settings.get(name).map_or(default, |text| text.parse().ok());
    value.ok_or_else(|| invalid(format_args!("its {name} is not a count")))
}

fn single(number: f64) -> f64 {
    (number as f32).into()
}

impl Ensemble {
    fn round_ends(&self, learner: &Settings) -> Result<Vec<usize>> {
        if let Some(starts) = &self.iteration_indptr {
            ensure!(starts.first() == Some(&0), "its iteration_indptr does not start at 0");
            return Ok(starts[1..].into());
        }
        let outputs = setting(learner, "num_class", None)?.max(setting(learner, "num_target", Some(1))?);
        // Before 1.6 a forest's size was not saved, but with several outputs their order shows it.
        let first_run = self.tree_info.iter().take_while(|&&output| output == 0).count();
        let shown = if outputs > 1 { first_run } else { 1 };
        let parallel = setting(&self.gbtree_model_param, "num_parallel_tree", Some(shown))?;
        Ok(even_rounds(self.trees.len(), outputs.saturating_mul(parallel).max(1)))
    }
}

impl TreeFile {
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
            if self.split_type.is_empty() { count } else { self.split_type.len() },
        ];
        ensure!(lengths == [count; 6], "the lists do not all match num_nodes, {count}");
        // Lists are cut from shared ones, so many nodes could claim the same long stretch.
        let mut budget = self.categories.len() + self.base_weights.len() + count;
        budget += self.leaf_weights.as_ref().map_or(0, Vec::len);
        link_up(0, 0..count as i64, output, |id| {
            let node = id as usize;
            let (content, size) = if self.left_children[node] == -1 {
                (Content::Leaf(self.values(node, width, weight)?), width)
            } else {
                self.branch(node)?
            };
            budget = budget.checked_sub(size).ok_or_else(|| invalid("nodes share their lists"))?;
            let cover = self.sum_hessian.get(node).map_or(0.0, |&cover| single(cover));
            Ok(ForeignNode { number: node as u32, cover, content })
        })
    }

    fn values(&self, node: usize, width: usize, weight: f64) -> Result<Values> {
        let (list, position) = match &self.leaf_weights {
            _ if width == 1 => (&self.split_conditions, node),
            Some(leaf_weights) => (leaf_weights, self.right_children[node] as usize),
            None => (&self.base_weights, node),
        };
        let values = list.chunks_exact(width).nth(position);
        let values = values.ok_or_else(|| invalid(format_args!("leaf {node} has no values")))?;
        Ok(values.iter().map(|&value| single(value) * weight).collect())
    }

    /// The branch, and the number of codes that it lists.
    fn branch(&self, node: usize) -> Result<(Content, usize)> {
        let mut children = [self.left_children[node], self.right_children[node]].map(i64::from);
        let test = Test::Below(single(self.split_conditions[node]).max(f64::NEG_INFINITY));
        let missing_left = self.default_left[node].0;
        let (mut rule, mut size) = (Rule { feature: self.split_indices[node], test, missing_left }, 0);
        match self.split_type.get(node) {
            None | Some(0) => {}
            Some(1) => {
                let codes = self.codes(node);
                let mut codes = codes.ok_or_else(|| invalid(format_args!("node {node} has no categories")))?.to_vec();
                size = codes.len();
                codes.sort_unstable();
                codes.dedup();
                // XGBoost's sets go right, and ours left.
                children.reverse();
                rule = Rule { test: Test::Among(codes.into()), missing_left: !missing_left, ..rule };
            }
            Some(other) => return Err(invalid(format_args!("node {node} has the split_type {other}"))),
        }
        let gain = self.loss_changes.get(node).map_or(0.0, |&gain| single(gain));
        Ok((Content::Branch { rule, gain, children }, size))
    }

    fn codes(&self, node: usize) -> Option<&[u32]> {
        let position = self.categories_nodes.binary_search(&node).ok()?;
        let rest = self.categories.get(*self.categories_segments.get(position)?..)?;
        rest.get(..*self.categories_sizes.get(position)?)
    }
}
