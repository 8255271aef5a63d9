//! What a model expects of its input.

use serde::{Deserialize, Serialize};

/// The precision that a column was trained in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// Values are rounded to single precision, so that 0.1 meets the 0.1 that was trained on.
    Float32,
    /// Values are taken as they are.
    Float64,
}

/// One feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    /// Text or an integer; null if the training data had no names.
    pub name: serde_json::Value,
    /// How values are rounded before they meet thresholds.
    pub precision: Precision,
}

/// A model's input contract.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schema {
    /// The features, in the order that trees number them.
    pub columns: Vec<Column>,
}
