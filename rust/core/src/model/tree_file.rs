//! One tree in the model file.

use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::schema::is_default;
use super::{Kind, Node, Rule, Test, Tree};
use crate::Result;
use crate::error::ensure;

/// `left` and `cover` have an entry for each node, `value` for each leaf, the rest for each branch.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TreeFile {
    left: Vec<Option<u32>>,
    cover: Vec<f64>,
    feature: Vec<u32>,
    test: Vec<Test>,
    missing_left: Vec<bool>,
    gain: Vec<f64>,
    value: Vec<f64>,
    /// Left out if it is the tree's position, modulo the number of outputs.
    #[serde(default, skip_serializing_if = "is_default")]
    output: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    number: Vec<u32>,
}

impl TreeFile {
    /// `turn` is the output whose turn it is.
    pub fn new(tree: &Tree, turn: usize) -> Self {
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
                    file.test.push(rule.test.clone());
                    file.missing_left.push(rule.missing_left);
                    file.gain.push(*gain);
                }
            }
        }
        file
    }

    pub fn into_tree(self, turn: usize) -> Result<Tree> {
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
                test: self.test[branch].clone(),
                missing_left: self.missing_left[branch],
            };
            let kind = Kind::Branch { rule, gain: self.gain[branch], left };
            branch += 1;
            Node { kind, cover }
        });
        Tree::new(nodes.collect(), self.output.unwrap_or(turn), self.number)
    }
}

/// A list of levels, or a threshold: as text if it is infinite, which JSON's numbers cannot be.
impl Serialize for Test {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Below(threshold) if threshold.is_infinite() => to.collect_str(threshold),
            Self::Below(threshold) => threshold.serialize(to),
            Self::Among(levels) => levels.serialize(to),
        }
    }
}

impl<'a> Deserialize<'a> for Test {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(TestVisitor)
    }
}

/// A derived reader would format an error for each kind of test that it tried in vain.
struct TestVisitor;

impl<'a> Visitor<'a> for TestVisitor {
    type Value = Test;

    fn expecting(&self, to: &mut fmt::Formatter) -> fmt::Result {
        to.write_str("a threshold or a list of levels")
    }

    fn visit_f64<E>(self, threshold: f64) -> Result<Test, E> {
        Ok(Test::Below(threshold))
    }

    fn visit_i64<E>(self, threshold: i64) -> Result<Test, E> {
        Ok(Test::Below(threshold as f64))
    }

    fn visit_u64<E>(self, threshold: u64) -> Result<Test, E> {
        Ok(Test::Below(threshold as f64))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Test, E> {
        match text {
            "inf" => Ok(Test::Below(f64::INFINITY)),
            "-inf" => Ok(Test::Below(f64::NEG_INFINITY)),
            _ => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }

    fn visit_seq<A: de::SeqAccess<'a>>(self, levels: A) -> Result<Test, A::Error> {
        Deserialize::deserialize(de::value::SeqAccessDeserializer::new(levels)).map(Test::Among)
    }
}
