//! A trained model: plain data that is checked once and never changes.

mod file;
mod rework;
mod schema;
mod statistics;
mod tree;
mod tree_file;

use std::ops::{Deref, Range};
use std::sync::Arc;

pub use file::Purpose;
use once_cell::race::OnceBox;
pub use schema::{
    Column, ColumnKind, Conventions, NEARLY_ZERO, OnUnknown, Precision, Reading, Schema,
};
pub use statistics::{Lookup, Statistics};
pub use tree::{Kind, Node, Rule, Test, Tree, Values};

use crate::error::ensure;
use crate::predict::Forest;
use crate::{Program, Result};

/// The most margins for a row.
pub const MOST_OUTPUTS: usize = 1 << 17;

/// What a model is made of.
#[derive(Clone)]
pub struct Parts {
    /// What it expects of its input.
    pub schema: Arc<Schema>,
    /// The starting margin of each output.
    pub intercepts: Vec<f64>,
    /// Round by round.
    pub trees: Vec<Arc<Tree>>,
    /// The number of trees up to the end of each round.
    pub round_ends: Vec<usize>,
    /// The formula from margins to responses.
    pub link: Program,
    /// Whether margins are divided by the number of rounds before the link, as in a random forest.
    pub is_averaged: bool,
}

/// A sum of trees for each output, and the link from those margins to responses.
pub struct Model {
    parts: Parts,
    /// The trees laid out for scoring, made on first use.
    pub(crate) forest: OnceBox<Forest>,
}

impl Deref for Model {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.parts
    }
}

/// The ends of the rounds, if each has `per_round` of so many trees.
pub fn even_rounds(trees: usize, per_round: usize) -> Vec<usize> {
    (per_round..=trees).step_by(per_round.max(1)).collect()
}

impl Model {
    /// Checks that the parts fit together.
    pub fn new(parts: Parts) -> Result<Self> {
        let Parts { schema, intercepts, trees, round_ends, link, .. } = &parts;
        let (outputs, count) = (intercepts.len(), trees.len());
        ensure!(
            (1..=MOST_OUTPUTS).contains(&outputs),
            "a model must have 1 to {MOST_OUTPUTS} outputs, got {outputs}"
        );
        let odd = intercepts.iter().find(|intercept| !intercept.is_finite());
        ensure!(odd.is_none(), "intercepts must be finite, got {intercepts:?}");
        ensure!(
            round_ends.is_sorted() && round_ends.last().unwrap_or(&0) == &count,
            "its {count} trees are not whole rounds"
        );
        for (number, tree) in trees.iter().enumerate() {
            let fits = match tree.width() {
                1 => tree.output() < outputs,
                width => (tree.output(), width) == (0, outputs),
            };
            ensure!(fits, "tree {number} does not fit the model's {outputs} outputs");
            tree.rules().try_for_each(|rule| check_rule(rule, schema))?;
        }
        link.expect_link(outputs)?;
        Ok(Self { parts, forest: OnceBox::new() })
    }

    /// The model of some rounds, with the same intercepts. It shares their trees.
    pub fn slice(&self, rounds: Range<usize>) -> Result<Self> {
        let trees = self.trees_of(rounds.clone())?;
        let round_ends = self.round_ends[rounds].iter().map(|end| end - trees.start).collect();
        let parts = Parts { trees: self.trees[trees].into(), round_ends, ..self.parts.clone() };
        Ok(Self { parts, forest: OnceBox::new() })
    }

    /// The positions of the trees of some rounds.
    pub fn trees_of(&self, rounds: Range<usize>) -> Result<Range<usize>> {
        let (Range { start, end }, count) = (rounds, self.rounds());
        ensure!(start <= end && end <= count, "rounds {start} to {end} are not among the {count}");
        let first_of = |round: usize| round.checked_sub(1).map_or(0, |last| self.round_ends[last]);
        Ok(first_of(start)..first_of(end))
    }

    /// The number of margins for each row.
    pub fn outputs(&self) -> usize {
        self.intercepts.len()
    }

    /// The number of boosting rounds.
    pub fn rounds(&self) -> usize {
        self.round_ends.len()
    }
}

fn check_rule(rule: &Rule, schema: &Schema) -> Result<()> {
    let (feature, features) = (rule.feature as usize, schema.features());
    ensure!(feature < features, "a tree splits on feature {feature} of {features}");
    if schema.statistic(feature).is_some() {
        let fits = matches!(rule.test, Test::Below(threshold) if !threshold.is_nan());
        ensure!(fits, "a split on feature {feature}, a statistic, has no threshold");
        return Ok(());
    }
    let Column { kind, levels: known, is_ordered, .. } = &*schema.columns[feature];
    let fits = match &rule.test {
        Test::Below(threshold) => {
            (*kind != ColumnKind::Category || *is_ordered) && !threshold.is_nan()
        }
        Test::Among(levels) => {
            let are_known = levels.last().is_none_or(|&last| (last as usize) < known.len());
            levels.is_sorted_by(|a, b| a < b)
                && (*kind == ColumnKind::Code || (*kind == ColumnKind::Category && are_known))
        }
    };
    ensure!(fits, "a split on feature {feature} does not fit its kind or its levels");
    Ok(())
}
