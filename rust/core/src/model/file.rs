//! The model file, which `docs/model-format.md` describes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema::is_default;
use super::{Kind, Lookup, Model, Node, Parts, Rule, Schema, Test, Tree, even_rounds};
use crate::error::ensure;
use crate::{Error, Program, Result};

const FORMAT: &str = "hedgerow";
const VERSION: u32 = 3;

/// What a model's JSON is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To be read again.
    Saving,
    /// To be hashed. It has a fixed version, so that a model's hash outlasts new formats.
    Hashing,
}

/// The part that every version has.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: String,
    version: u32,
    schema: Schema,
    /// Left out if each column in `schema` stands for one.
    #[serde(default, skip_serializing_if = "is_default")]
    repeats: Option<Vec<usize>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    statistics: Vec<Lookup>,
    metadata: Value,
    link: Program,
    intercepts: Vec<f64>,
    trees: Vec<TreeFile>,
    /// Left out if each round has as many trees as there are outputs.
    #[serde(default, skip_serializing_if = "is_default")]
    round_ends: Option<Vec<usize>>,
    #[serde(default, skip_serializing_if = "is_default")]
    is_averaged: bool,
}

/// `left` and `cover` have an entry for each node, `value` for each leaf, the rest for each branch.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct TreeFile {
    left: Vec<Option<u32>>,
    cover: Vec<f64>,
    feature: Vec<u32>,
    test: Vec<TestFile>,
    missing_left: Vec<bool>,
    gain: Vec<f64>,
    value: Vec<f64>,
    /// Left out if it is the tree's position, modulo the number of outputs.
    #[serde(default, skip_serializing_if = "is_default")]
    output: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    number: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TestFile {
    Inf,
    #[serde(rename = "-inf")]
    NegativeInf,
    #[serde(untagged)]
    Below(f64),
    #[serde(untagged)]
    Among(Box<[u32]>),
}

impl From<&Test> for TestFile {
    fn from(test: &Test) -> Self {
        match test {
            Test::Below(f64::INFINITY) => Self::Inf,
            Test::Below(f64::NEG_INFINITY) => Self::NegativeInf,
            Test::Below(threshold) => Self::Below(*threshold),
            Test::Among(levels) => Self::Among(levels.clone()),
        }
    }
}

impl From<&TestFile> for Test {
    fn from(test: &TestFile) -> Self {
        match test {
            TestFile::Inf => Self::Below(f64::INFINITY),
            TestFile::NegativeInf => Self::Below(f64::NEG_INFINITY),
            TestFile::Below(threshold) => Self::Below(*threshold),
            TestFile::Among(levels) => Self::Among(levels.clone()),
        }
    }
}

impl Model {
    /// The model as JSON, with any `metadata` of the caller's. Equal models give equal bytes.
    pub fn to_json(&self, metadata: Value, purpose: Purpose) -> Vec<u8> {
        let (outputs, (schema, repeats)) = (self.outputs(), self.schema.runs());
        let trees = self.trees.iter().zip((0..outputs).cycle());
        let is_even = self.round_ends == even_rounds(self.trees.len(), outputs);
        let file = File {
            format: FORMAT.into(),
            version: if purpose == Purpose::Saving { VERSION } else { 1 },
            repeats: (repeats.len() < self.schema.columns.len()).then_some(repeats),
            schema,
            statistics: self.schema.statistics.lookups().cloned().collect(),
            metadata,
            link: self.link.clone(),
            intercepts: self.intercepts.clone(),
            trees: trees.map(|(tree, turn)| TreeFile::new(tree, turn)).collect(),
            round_ends: (!is_even).then(|| self.round_ends.clone()),
            is_averaged: self.is_averaged,
        };
        serde_json::to_vec(&file).expect("a model holds only what JSON can")
    }

    /// Reads and checks what [`Model::to_json`] wrote: the model and its metadata.
    pub fn from_json(json: &[u8]) -> Result<(Self, Value)> {
        read(json).map_err(|error| error.in_format("hedgerow"))
    }
}

fn read(json: &[u8]) -> Result<(Model, Value)> {
    let file: File = serde_json::from_slice(json).or_else(|error| {
        // A later version's new fields are better reported as a later version.
        if let Ok(Header { format, version }) = serde_json::from_slice(json) {
            check_header(&format, version)?;
        }
        Err(Error::Invalid(error.to_string()))
    })?;
    check_header(&file.format, file.version)?;
    let File {
        schema, repeats, metadata, link, intercepts, trees, round_ends, is_averaged, ..
    } = file;
    let schema = if let Some(repeats) = repeats { schema.repeated(&repeats)? } else { schema };
    let schema = Arc::new(schema.with_statistics(file.statistics)?);
    let round_ends = round_ends.unwrap_or_else(|| even_rounds(trees.len(), intercepts.len()));
    let trees = trees.into_iter().zip((0..intercepts.len()).cycle());
    let trees = trees.map(|(tree, turn)| tree.into_tree(turn).map(Arc::new));
    let trees = trees.collect::<Result<_>>()?;
    Ok((Model::new(Parts { schema, intercepts, trees, round_ends, link, is_averaged })?, metadata))
}

fn check_header(format: &str, version: u32) -> Result<()> {
    ensure!(format == FORMAT, "its format is {format:?}");
    ensure!(
        (1..=VERSION).contains(&version),
        "its format version is {version}, and this release reads up to {VERSION}; upgrade hedgerow"
    );
    Ok(())
}

impl TreeFile {
    /// `turn` is the output whose turn it is.
    fn new(tree: &Tree, turn: usize) -> Self {
        let output = Some(tree.output()).filter(|&output| output != turn);
        let mut file = Self { output, number: tree.numbers().into(), ..Self::default() };
        for node in tree.nodes() {
            file.cover.push(node.cover);
            match &node.kind {
                Kind::Leaf { values } => {
                    file.left.push(None);
                    file.value.extend(values);
                }
                Kind::Branch { rule, gain, left } => {
                    file.left.push(Some(*left));
                    file.feature.push(rule.feature);
                    file.test.push((&rule.test).into());
                    file.missing_left.push(rule.missing_left);
                    file.gain.push(*gain);
                }
            }
        }
        file
    }

    fn into_tree(self, turn: usize) -> Result<Tree> {
        let (nodes, branches) = (self.left.len(), self.left.iter().flatten().count());
        let width = self.value.len() / (nodes - branches).max(1);
        let per_branch =
            [self.feature.len(), self.test.len(), self.missing_left.len(), self.gain.len()];
        ensure!(
            per_branch == [branches; 4]
                && self.cover.len() == nodes
                && self.value.len() == (nodes - branches) * width,
            "a tree's lists do not match its {nodes} nodes and {branches} branches"
        );
        let mut branch = 0;
        let nodes = self.left.iter().zip(&self.cover).enumerate().map(|(id, (&left, &cover))| {
            let Some(left) = left else {
                let values = self.value[(id - branch) * width..][..width].into();
                return Node { kind: Kind::Leaf { values }, cover };
            };
            let rule = Rule {
                feature: self.feature[branch],
                test: (&self.test[branch]).into(),
                missing_left: self.missing_left[branch],
            };
            let kind = Kind::Branch { rule, gain: self.gain[branch], left };
            branch += 1;
            Node { kind, cover }
        });
        Tree::new(nodes.collect(), self.output.unwrap_or(turn), self.number)
    }
}
