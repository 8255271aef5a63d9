//! A trained model: plain data that is checked once and never changes.

mod file;
mod schema;
mod tree;

use std::sync::Arc;

use once_cell::race::OnceBox;
pub use schema::{Column, Precision, Schema};
pub use tree::{Kind, Node, Rule, Tree};

use crate::error::ensure;
use crate::predict::Forest;
use crate::{Program, Result};

/// A sum of trees for each output, and the link from those margins to responses.
pub struct Model {
    pub(crate) schema: Schema,
    pub(crate) intercepts: Vec<f64>,
    /// Round by round, a tree for each output.
    pub(crate) trees: Vec<Arc<Tree>>,
    pub(crate) link: Program,
    /// The trees laid out for scoring, made on first use.
    pub(crate) forest: OnceBox<Forest>,
}

impl Model {
    /// Checks that the parts fit together.
    pub fn new(
        schema: Schema,
        intercepts: Vec<f64>,
        trees: Vec<Arc<Tree>>,
        link: Program,
    ) -> Result<Self> {
        let (outputs, features) = (intercepts.len(), schema.columns.len());
        ensure!(outputs > 0, "a model needs an intercept");
        ensure!(
            intercepts.iter().all(|i| i.is_finite()),
            "intercepts must be finite, got {intercepts:?}"
        );
        ensure!(
            trees.len().is_multiple_of(outputs),
            "{} trees are not whole rounds of {outputs}",
            trees.len()
        );
        for Rule { feature, .. } in trees.iter().flat_map(|tree| tree.rules()) {
            ensure!(
                (feature as usize) < features,
                "a tree splits on feature {feature} of {features}"
            );
        }
        link.expect_link()?;
        Ok(Self { schema, intercepts, trees, link, forest: OnceBox::new() })
    }

    /// What the model expects of its input.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of margins for each row.
    pub fn outputs(&self) -> usize {
        self.intercepts.len()
    }

    /// The number of boosting rounds.
    pub fn rounds(&self) -> usize {
        self.trees.len() / self.outputs()
    }
}
