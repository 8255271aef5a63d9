//! The model file, which `docs/model-format.md` describes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Kind, Model, Node, Rule, Schema, Test, Tree};
use crate::error::ensure;
use crate::{Error, Program, Result};

const FORMAT: &str = "hedgerow";
const VERSION: u32 = 1;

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
    schema: Arc<Schema>,
    metadata: Value,
    link: Program,
    intercepts: Vec<f64>,
    trees: Vec<TreeFile>,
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
    pub fn to_json(&self, metadata: Value) -> Vec<u8> {
        let file = File {
            format: FORMAT.into(),
            version: VERSION,
            schema: Arc::clone(&self.schema),
            metadata,
            link: self.link.clone(),
            intercepts: self.intercepts.clone(),
            trees: self.trees.iter().map(|tree| TreeFile::new(tree)).collect(),
        };
        serde_json::to_vec(&file).expect("a model holds only what JSON can")
    }

    /// Reads and checks what [`Model::to_json`] wrote: the model and its metadata.
    pub fn from_json(json: &[u8]) -> Result<(Self, Value)> {
        read(json).map_err(|error| match error {
            Error::Invalid(reason) => Error::Format(reason),
            other => other,
        })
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
    let trees = file.trees.iter().map(|tree| tree.to_tree().map(Arc::new));
    let trees = trees.collect::<Result<_>>()?;
    Ok((Model::new(file.schema, file.intercepts, trees, file.link)?, file.metadata))
}

fn check_header(format: &str, version: u32) -> Result<()> {
    ensure!(format == FORMAT, "its format is {format:?}");
    ensure!(
        version == VERSION,
        "its format version is {version}, and this release reads up to {VERSION}; upgrade hedgerow"
    );
    Ok(())
}

impl TreeFile {
    fn new(tree: &Tree) -> Self {
        let mut file = Self::default();
        for node in tree.nodes() {
            file.cover.push(node.cover);
            match &node.kind {
                Kind::Leaf { value } => {
                    file.left.push(None);
                    file.value.push(*value);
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

    fn to_tree(&self) -> Result<Tree> {
        let (nodes, branches) = (self.left.len(), self.left.iter().flatten().count());
        let per_branch =
            [self.feature.len(), self.test.len(), self.missing_left.len(), self.gain.len()];
        ensure!(
            per_branch == [branches; 4]
                && self.cover.len() == nodes
                && self.value.len() == nodes - branches,
            "a tree's lists do not match its {nodes} nodes and {branches} branches"
        );
        let mut branch = 0;
        let nodes = self.left.iter().zip(&self.cover).enumerate().map(|(id, (&left, &cover))| {
            let Some(left) = left else {
                return Node { kind: Kind::Leaf { value: self.value[id - branch] }, cover };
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
        Tree::new(nodes.collect())
    }
}
