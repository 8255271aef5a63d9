//! Reading any model file: our own, XGBoost's or LightGBM's.
//!
//! A foreign file gives its trees, and the facts around them as it states them. The Python package
//! turns those into a link, intercepts and a schema, since that is where objectives are defined.

mod lightgbm;
mod numbers;
mod ubjson;
mod xgboost;

use std::collections::BTreeMap;
use std::sync::Arc;

use memchr::memmem;
use serde_json::Value;
pub use ubjson::to_json as ubjson_to_json;

use crate::error::ensure;
use crate::model::{Kind, Node, Rule, Test, Values};
use crate::{Error, Model, Result, Tree};

/// What a model file holds.
pub enum Loaded {
    /// One of our models, and its metadata.
    Own(Model, Value),
    /// Another library's.
    Foreign(Foreign),
}

/// Another library's trees.
pub struct Foreign {
    /// "XGBoost" or "LightGBM".
    pub maker: &'static str,
    /// Round by round, with any DART weights applied.
    pub trees: Vec<Arc<Tree>>,
    /// The number of trees up to the end of each round.
    pub round_ends: Vec<usize>,
    /// The rest of what the file says.
    pub facts: Value,
}

/// Reads a model file of any format.
pub fn load(file: &[u8]) -> Result<Loaded> {
    // An editor may have added a byte-order mark.
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let from_xgboost = |read: Result<_>| read.map_err(|error| error.in_format(xgboost::MAKER));
    let foreign = match file {
        [b't', b'r', b'e', b'e', ..] => {
            lightgbm::read(file).map_err(|error| error.in_format(lightgbm::MAKER))
        }
        [b'{', b'L' | b'l' | b'I' | b'i' | b'U', ..] => from_xgboost(xgboost::read_ubjson(file)),
        _ if file.trim_ascii_start().starts_with(b"{\"learner\"") => {
            from_xgboost(xgboost::read_json(file))
        }
        _ => match Model::from_json(file) {
            Ok((model, metadata)) => return Ok(Loaded::Own(model, metadata)),
            Err(_) if memmem::find(file, b"\"gradient_booster\"").is_some() => {
                from_xgboost(xgboost::read_json(file))
            }
            Err(_) if !file.trim_ascii_start().starts_with(b"{") => Err(unknown_format()),
            Err(error) => Err(error),
        },
    };
    foreign.map(Loaded::Foreign)
}

fn unknown_format() -> Error {
    let reason = "nor is it XGBoost's JSON or UBJSON, or LightGBM's text. A pickle, or XGBoost's \
                  old binary format, must be opened by its maker and saved as one of those";
    Error::Format { format: "hedgerow", reason: reason.into() }
}

impl Foreign {
    /// Each feature that is split by sets of codes, with the greatest code in them.
    pub fn greatest_codes(&self) -> BTreeMap<u32, u32> {
        let mut greatest = BTreeMap::new();
        for rule in self.trees.iter().flat_map(|tree| tree.rules()) {
            if let Test::Among(codes) = &rule.test {
                let so_far = greatest.entry(rule.feature).or_insert(0);
                *so_far = codes.last().map_or(*so_far, |&last| last.max(*so_far));
            }
        }
        greatest
    }
}

/// A node as a file has it.
struct ForeignNode {
    /// What its maker calls it.
    number: u32,
    cover: f64,
    content: Content,
}

enum Content {
    Branch { rule: Rule, gain: f64, children: [i64; 2] },
    Leaf(Values),
}

/// Follows a tree's links from its root. `ids` are those that `read` may be given.
fn link_up(
    root: i64,
    ids: std::ops::Range<i64>,
    output: usize,
    mut read: impl FnMut(i64) -> Result<ForeignNode>,
) -> Result<Arc<Tree>> {
    // Statistics only describe a tree, so one that is out of range does not spoil it.
    let finite = |statistic: f64| if statistic.is_finite() { statistic } else { 0.0 };
    let len = (ids.end - ids.start) as usize;
    let mut is_reached = vec![false; len];
    let (mut nodes, mut numbers) = (Vec::with_capacity(len), Vec::with_capacity(len));
    let mut order = Vec::with_capacity(len);
    order.push(root);
    while let Some(&id) = order.get(nodes.len()) {
        ensure!(ids.contains(&id), "it links to node {id}, which it does not have");
        let was_reached = std::mem::replace(&mut is_reached[(id - ids.start) as usize], true);
        ensure!(!was_reached, "node {id} is reached twice, by a cycle or from two parents");
        let ForeignNode { number, cover, content } = read(id)?;
        let kind = match content {
            Content::Leaf(values) => Kind::Leaf { values },
            Content::Branch { rule, gain, children } => {
                order.extend(children);
                Kind::Branch { rule, gain: finite(gain), left: order.len() as u32 - 2 }
            }
        };
        nodes.push(Node { kind, cover: finite(cover).max(0.0) });
        numbers.push(number);
    }
    Tree::new(nodes, output, numbers).map(Arc::new)
}

/// Says which tree an error is about.
fn in_tree<T>(number: usize, result: Result<T>) -> Result<T> {
    result.map_err(|error| match error {
        Error::Invalid(reason) => Error::Invalid(format!("in tree {number}, {reason}")),
        other => other,
    })
}
