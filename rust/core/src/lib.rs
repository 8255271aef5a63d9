//! Gradient-boosted trees.
//!
//! Data flows one way, and the modules follow it: `data` turns a table into bins, `gradient`
//! turns margins into gradients, `split` finds a node's best split, `grow` makes a tree of them,
//! `model` holds the trees, `import` reads other libraries', `predict` scores rows with them and
//! `explain` accounts for the scores. In `boosting`, a [`Trainer`] runs one round at a time.
//!
//! ```
#![doc = include_str!("../examples/train.rs")]
//! ```

mod boosting;
mod data;
mod error;
mod explain;
mod gradient;
mod grow;
mod import;
mod kernels;
mod listwise;
mod model;
mod params;
mod pool;
mod predict;
mod random;
mod share;
mod split;
#[cfg(test)]
mod tests;

pub use boosting::{Derivatives, Metrics, Route, Tables, Trainer, Validation};
pub use data::{
    Array, Binner, Bins, Census, Chunk, Compressed, Cutting, Labels, Matrix, Table, Targets,
};
pub use error::{Error, Result};
pub use explain::{
    DotStyle, Dump, DumpFormat, Explainer, Explanation, Method, NodeRecord, Question, SplitRecord,
};
pub use gradient::{Program, exact_total};
pub use import::{Foreign, Loaded, load, ubjson_to_json};
pub use kernels::instruction_set;
pub use kernels::store::Store;
pub use listwise::{Bias, Listwise};
pub use model::{
    Column, ColumnKind, Conventions, Lookup, Model, NEARLY_ZERO, OnUnknown, Parts, Precision,
    Purpose, Schema, Statistics, Tree, even_rounds,
};
pub use params::{
    GrowPolicy, MultiStrategy, NormalizeType, Params, SampleType, SamplingMethod, TreeMethod,
};
pub use pool::Threads;
pub use predict::{Scale, Scorer};
pub use share::{Link, Peers, Share};
