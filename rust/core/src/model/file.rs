//! The model file, which `docs/model-format.md` describes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema::is_default;
use super::tree_file::TreeFile;
use super::{Lookup, Model, Parts, Schema, even_rounds};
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

impl Model {
    /// The model as JSON, with any `metadata` of the caller's. Equal models give equal bytes.
    pub fn to_json(&self, metadata: Value, purpose: Purpose) -> Vec<u8> {
        let version = if purpose == Purpose::Saving { VERSION } else { 1 };
        serde_json::to_vec(&File::new(self, metadata, version)).expect("JSON can hold any model")
    }

    /// Reads and checks what [`Model::to_json`] wrote: the model and its metadata.
    pub fn from_json(json: &[u8]) -> Result<(Self, Value)> {
        read(serde_json::from_slice(json), || serde_json::from_slice(json).ok())
    }

    /// The same file as `MessagePack`, which is several times quicker to write and to read.
    pub fn to_msgpack(&self, metadata: Value) -> Vec<u8> {
        rmp_serde::to_vec_named(&File::new(self, metadata, VERSION)).expect("it can hold any model")
    }

    /// Reads what [`Model::to_msgpack`] wrote. Only JSON is safe to take from strangers.
    pub fn from_msgpack(bytes: &[u8]) -> Result<(Self, Value)> {
        read(rmp_serde::from_slice(bytes), || rmp_serde::from_slice(bytes).ok())
    }
}

fn read(
    file: Result<File, impl ToString>,
    header: impl Fn() -> Option<Header>,
) -> Result<(Model, Value)> {
    let file = file.or_else(|error| {
        // A later version's new fields are better reported as a later version.
        header().map_or(Ok(()), |header| check_header(&header.format, header.version))?;
        Err(Error::invalid(error))
    });
    file.and_then(File::into_model).map_err(|error| error.in_format(FORMAT))
}

impl File {
    fn new(model: &Model, metadata: Value, version: u32) -> Self {
        let (outputs, (schema, repeats)) = (model.outputs(), model.schema.runs());
        let trees = model.trees.iter().zip((0..outputs).cycle());
        let is_even = model.round_ends == even_rounds(model.trees.len(), outputs);
        Self {
            format: FORMAT.into(),
            version,
            repeats: (repeats.len() < model.schema.columns.len()).then_some(repeats),
            schema,
            statistics: model.schema.statistics.lookups().cloned().collect(),
            metadata,
            link: model.link.clone(),
            intercepts: model.intercepts.clone(),
            trees: trees.map(|(tree, turn)| TreeFile::new(tree, turn)).collect(),
            round_ends: (!is_even).then(|| model.round_ends.clone()),
            is_averaged: model.is_averaged,
        }
    }

    fn into_model(self) -> Result<(Model, Value)> {
        check_header(&self.format, self.version)?;
        let Self { schema, repeats, link, intercepts, trees, round_ends, is_averaged, .. } = self;
        let schema = if let Some(repeats) = repeats { schema.repeated(&repeats)? } else { schema };
        let schema = Arc::new(schema.with_statistics(self.statistics)?);
        let round_ends = round_ends.unwrap_or_else(|| even_rounds(trees.len(), intercepts.len()));
        let trees = trees.into_iter().zip((0..intercepts.len()).cycle());
        let trees = trees.map(|(tree, turn)| tree.into_tree(turn).map(Arc::new));
        let trees = trees.collect::<Result<_>>()?;
        let parts = Parts { schema, intercepts, trees, round_ends, link, is_averaged };
        Ok((Model::new(parts)?, self.metadata))
    }
}

fn check_header(format: &str, version: u32) -> Result<()> {
    ensure!(format == FORMAT, "its format is {format:?}");
    ensure!(
        (1..=VERSION).contains(&version),
        "its format version is {version}, and this release reads up to {VERSION}; upgrade hedgerow"
    );
    Ok(())
}
