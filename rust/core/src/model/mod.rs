//! A trained model: plain data that is checked once and never changes.

mod file;
mod schema;
mod tree;

use std::sync::Arc;

use once_cell::race::OnceBox;
pub use schema::{Column, ColumnKind, OnUnknown, Precision, Schema};
pub use tree::{Kind, Node, Rule, Test, Tree};

use crate::error::ensure;
use crate::predict::Forest;
use crate::{Program, Result};

/// A sum of trees for each output, and the link from those margins to responses.
pub struct Model {
    pub(crate) schema: Arc<Schema>,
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
        schema: Arc<Schema>,
        intercepts: Vec<f64>,
        trees: Vec<Arc<Tree>>,
        link: Program,
    ) -> Result<Self> {
        let outputs = intercepts.len();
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
        trees
            .iter()
            .flat_map(|tree| tree.rules())
            .try_for_each(|rule| check_rule(rule, &schema))?;
        link.expect_link()?;
        Ok(Self { schema, intercepts, trees, link, forest: OnceBox::new() })
    }

    /// What the model expects of its input.
    pub fn schema(&self) -> &Arc<Schema> {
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

fn check_rule(rule: &Rule, schema: &Schema) -> Result<()> {
    let (feature, features) = (rule.feature as usize, schema.columns.len());
    ensure!(feature < features, "a tree splits on feature {feature} of {features}");
    let fits = match (&rule.test, schema.levels(feature)) {
        (Test::Below(threshold), None) => !threshold.is_nan(),
        (Test::Among(levels), Some(count)) => {
            levels.is_sorted_by(|a, b| a < b)
                && levels.iter().all(|&level| (level as usize) < count)
        }
        _ => false,
    };
    ensure!(fits, "feature {feature} cannot be split by {:?}", rule.test);
    Ok(())
}
