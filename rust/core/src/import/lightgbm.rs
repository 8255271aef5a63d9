//! LightGBM's text files.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::Arc;

use serde_json::json;

use super::{Content, Foreign, ForeignNode, in_tree, link_up};
use crate::error::ensure;
use crate::model::{NEARLY_ZERO, Rule, Test, even_rounds};
use crate::{Error, Result, Tree};

pub const MAKER: &str = "LightGBM";

/// The `key=value` lines of the header, or of one tree. A bare key has an empty value.
#[derive(Default)]
struct Section<'a>(BTreeMap<&'a str, &'a str>);

impl Section<'_> {
    fn list<T: FromStr>(&self, key: &str, len: usize) -> Result<Vec<T>> {
        let words = self.0.get(key).unwrap_or(&"").split_ascii_whitespace();
        let list = words.map(str::parse).collect::<Result<Vec<T>, _>>();
        let list = list.ok().filter(|list| list.len() == len);
        list.ok_or_else(|| Error::Invalid(format!("{key} is not a list of {len} fitting numbers")))
    }

    fn count(&self, key: &str) -> Result<usize> {
        Ok(self.list::<u32>(key, 1)?[0] as usize)
    }
}

pub fn read(file: &[u8]) -> Result<Foreign> {
    let text = str::from_utf8(file).map_err(|error| Error::Invalid(error.to_string()))?;
    let mut lines = text.lines();
    let (header, mut last) = section(&mut lines)?;
    let per_round = header.count("num_tree_per_iteration")?;
    ensure!(per_round > 0, "its num_tree_per_iteration is 0");
    let (mut trees, mut zeros) = (Vec::new(), Zeros::default());
    while last != END_OF_TREES {
        let (number, tree);
        number = trees.len();
        ensure!(last == format!("Tree={number}"), "tree {number} is not in its place");
        (tree, last) = section(&mut lines)?;
        let read = TreeText::new(&tree).and_then(|t| t.convert(number % per_round, &mut zeros));
        trees.push(in_tree(number, read)?);
    }
    if let Some(sizes) = header.0.get("tree_sizes") {
        let listed = sizes.split_ascii_whitespace().count();
        ensure!(listed == trees.len(), "it lists {listed} tree_sizes for {} trees", trees.len());
    }
    let facts = json!({
        "header": header.0,
        "zero_is_missing": zeros.features()?,
        "pandas_categorical": pandas_categorical(lines.clone())?,
        "categorical_feature": lines.find_map(declared_categories).unwrap_or_default(),
    });
    Ok(Foreign { maker: MAKER, round_ends: even_rounds(trees.len(), per_round), trees, facts })
}

const END_OF_TREES: &str = "end of trees";

/// Reads a section, and the line that ends it.
fn section<'a>(lines: &mut impl Iterator<Item = &'a str>) -> Result<(Section<'a>, &'a str)> {
    let mut section = Section::default();
    for line in lines {
        if line == END_OF_TREES || line.starts_with("Tree=") {
            return Ok((section, line));
        }
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        section.0.insert(key, value);
    }
    Err(Error::Invalid(format!("it is truncated: there is no {END_OF_TREES:?}")))
}

fn declared_categories(line: &str) -> Option<&str> {
    line.strip_prefix("[categorical_feature: ")?.strip_suffix(']')
}

/// The JSON on the trailer's last line. A trailer is optional, but must be whole.
fn pandas_categorical<'a>(trailer: impl Iterator<Item = &'a str>) -> Result<&'a str> {
    let last = trailer.filter(|line| !line.is_empty()).last().unwrap_or("end of parameters");
    let json = last.strip_prefix("pandas_categorical:");
    ensure!(json.is_some() || last == "end of parameters", "it is truncated after its trees");
    Ok(json.unwrap_or("null"))
}

/// How splits treat zero.
#[derive(Default)]
struct Zeros {
    as_missing: BTreeSet<u32>,
    /// Features on which some split sends zero and NaN different ways.
    apart_from_missing: BTreeSet<u32>,
}

impl Zeros {
    /// The features whose zeros are missing.
    fn features(&self) -> Result<&BTreeSet<u32>> {
        match self.as_missing.intersection(&self.apart_from_missing).next() {
            None => Ok(&self.as_missing),
            Some(feature) => Err(Error::Invalid(format!(
                "zero_as_missing holds for only some splits on feature {feature}"
            ))),
        }
    }
}

struct TreeText {
    split_feature: Vec<u32>,
    split_gain: Vec<f64>,
    threshold: Vec<f64>,
    decision_type: Vec<u8>,
    children: [Vec<i32>; 2],
    internal_count: Vec<f64>,
    leaf_value: Vec<f64>,
    leaf_count: Vec<f64>,
    /// The bitmap of each set of codes, until a node takes it.
    bitmaps: Vec<Option<Vec<u32>>>,
}

impl TreeText {
    fn new(tree: &Section) -> Result<Self> {
        ensure!(
            tree.0.get("is_linear").is_none_or(|&flag| flag == "0"),
            "linear_tree is not supported"
        );
        let (leaves, sets) = (tree.count("num_leaves")?, tree.count("num_cat")?);
        let leaf_value = tree.list("leaf_value", leaves.max(1))?;
        let branches = leaf_value.len() - 1;
        let statistic = |key, len| tree.list(key, len).unwrap_or_else(|_| vec![0.0; len]);
        let bounds: Vec<usize> =
            if sets > 0 { tree.list("cat_boundaries", sets + 1)? } else { vec![0] };
        ensure!(bounds.is_sorted(), "cat_boundaries do not ascend");
        let words: Vec<u32> = tree.list("cat_threshold", bounds[sets])?;
        Ok(Self {
            split_feature: tree.list("split_feature", branches)?,
            split_gain: statistic("split_gain", branches),
            threshold: tree.list("threshold", branches)?,
            decision_type: tree.list("decision_type", branches)?,
            children: [tree.list("left_child", branches)?, tree.list("right_child", branches)?],
            internal_count: statistic("internal_count", branches),
            leaf_count: statistic("leaf_count", branches + 1),
            leaf_value,
            bitmaps: bounds.windows(2).map(|ends| Some(words[ends[0]..ends[1]].into())).collect(),
        })
    }

    /// A branch's id is its position, and a leaf's is the complement of its own.
    fn convert(mut self, output: usize, zeros: &mut Zeros) -> Result<Arc<Tree>> {
        let branches = self.split_feature.len() as i64;
        let root = if branches == 0 { !0 } else { 0 };
        let tree = link_up(root, !branches..branches, output, |id| {
            let (number, cover, content) = if id < 0 {
                let leaf = !id as usize;
                (leaf, self.leaf_count[leaf], Content::Leaf([self.leaf_value[leaf]].into()))
            } else {
                (id as usize, self.internal_count[id as usize], self.branch(id as usize, zeros)?)
            };
            Ok(ForeignNode { number: number as u32, cover, content })
        })?;
        ensure!(tree.nodes().len() as i64 == 2 * branches + 1, "some nodes have no parent");
        Ok(tree)
    }

    fn branch(&mut self, node: usize, zeros: &mut Zeros) -> Result<Content> {
        let (feature, threshold) = (self.split_feature[node], self.threshold[node]);
        let decision = self.decision_type[node];
        ensure!(decision < 12, "node {node} has the decision_type {decision}");
        ensure!(!threshold.is_nan(), "node {node} has no threshold");
        let mut children = self.children.each_ref().map(|side| i64::from(side[node]));
        let (test, missing_left) = if decision & 1 == 1 {
            (Test::Among(self.take_codes(node)?), false)
        } else {
            // Bit 1 is the default direction, and those above it say what takes that.
            let (zero_left, missing_type) = (threshold >= 0.0, decision >> 2);
            let missing_left = if missing_type == 0 { zero_left } else { decision & 2 == 2 };
            if missing_type == 1 {
                zeros.as_missing.insert(feature);
            } else if missing_left != zero_left {
                zeros.apart_from_missing.insert(feature);
            }
            if threshold == f64::INFINITY {
                // Even ∞ goes left, which only the mirror image of a split at −∞ can say.
                children.reverse();
                (Test::Below(f64::NEG_INFINITY), !missing_left)
            } else {
                (Test::Below(least_right(threshold)), missing_left)
            }
        };
        let rule = Rule { feature, test, missing_left };
        Ok(Content::Branch { rule, gain: self.split_gain[node], children })
    }

    fn take_codes(&mut self, node: usize) -> Result<Box<[u32]>> {
        let position = Some(self.threshold[node]).filter(|position| *position >= 0.0);
        let bitmap = position.and_then(|position| self.bitmaps.get_mut(position as usize)?.take());
        let bitmap = bitmap.filter(|bitmap| bitmap.len() <= 1 << 26);
        let bitmap =
            bitmap.ok_or_else(|| Error::Invalid(format!("node {node} has no categories")))?;
        let words = bitmap.into_iter().zip((0..).step_by(32)).filter(|&(word, _)| word != 0);
        let codes = |(word, first): (u32, u32)| {
            (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit)
        };
        Ok(words.flat_map(codes).collect())
    }
}

/// The least value that goes right, where those up to `threshold` go left and tiny ones are zero.
fn least_right(threshold: f64) -> f64 {
    match threshold {
        _ if threshold.abs() > NEARLY_ZERO => threshold.next_up(),
        ..0.0 => -NEARLY_ZERO,
        _ => NEARLY_ZERO.next_up(),
    }
}
