//! Models that are made from other models.

use std::ops::Range;
use std::sync::Arc;

use super::{Lookup, Model, Parts, Rule, Schema, Test};
use crate::Result;
use crate::error::ensure;

impl Model {
    /// The same trees under another schema, in which their features have the given numbers.
    pub fn renumbered(&self, schema: Arc<Schema>, features: &[u32]) -> Result<Self> {
        ensure!(features.len() == self.schema.features(), "each feature needs a new number");
        let renumber = |rule: &mut Rule| rule.feature = features[rule.feature as usize];
        let trees = self.trees.iter().map(|tree| tree.with_rules(renumber)).collect();
        Self::new(Parts { schema, trees, ..self.parts.clone() })
    }

    /// The weighted sum of some models' trees, round by round. All else is the first model's.
    pub fn blend(members: &[(&Self, f64)]) -> Result<Self> {
        ensure!(!members.is_empty(), "a blend needs a member");
        let (first, mut lookups) = (members[0].0, Vec::new());
        let features: Vec<_> =
            members.iter().map(|(m, _)| merge(&m.schema, &mut lookups)).collect();
        let schema =
            Arc::new(first.schema.with_statistics(lookups.into_iter().cloned().collect())?);
        let (mut trees, mut round_ends) = (Vec::new(), Vec::new());
        for round in 0..members.iter().map(|(model, _)| model.rounds()).max().unwrap_or(0) {
            let all = members.iter().zip(&features);
            for (&(model, weight), features) in all.filter(|((m, _), _)| round < m.rounds()) {
                for tree in &model.trees[model.trees_of(round..round + 1)?] {
                    let tree =
                        tree.with_rules(|rule| rule.feature = features[rule.feature as usize]);
                    trees.push(tree.times(weight)?);
                }
            }
            round_ends.push(trees.len());
        }
        Self::new(Parts { schema, trees, round_ends, ..first.parts.clone() })
    }

    /// The same scores, with these trees' thresholds on one column's statistics as sets of levels.
    pub fn with_level_sets(&self, wanted: Range<usize>) -> Result<Self> {
        let mut parts = self.parts.clone();
        for tree in parts.trees.iter_mut().take(wanted.end).skip(wanted.start) {
            *tree = tree.with_rules(|rule| list_levels(rule, &self.schema));
        }
        Self::new(parts)
    }
}

/// Adds those of a schema's lookups that are new, and returns the numbers that its features get.
fn merge<'a>(schema: &'a Schema, lookups: &mut Vec<&'a Lookup>) -> Vec<u32> {
    let mut features: Vec<_> = (0..schema.columns.len() as u32).collect();
    for lookup in schema.statistics.lookups() {
        let before = lookups.iter().take_while(|&&other| other != lookup);
        let first = schema.columns.len() + before.map(|other| other.values.len()).sum::<usize>();
        features.extend((first as u32..).take(lookup.values.len()));
        if !lookups.contains(&lookup) {
            lookups.push(lookup);
        }
    }
    features
}

fn list_levels(rule: &mut Rule, schema: &Schema) {
    let feature = rule.feature as usize;
    let [column, last] = schema.sources(feature);
    if let (Some(number), &Test::Below(threshold)) = (schema.statistic(feature), &rule.test)
        && column == last
    {
        let goes_left = |level: f64| schema.statistics.value(number, [level; 2]) < threshold;
        let levels = 0..schema.columns[column].levels.len() as u32;
        let test = Test::Among(levels.filter(|&level| goes_left(level.into())).collect());
        *rule = Rule { feature: column as u32, test, missing_left: goes_left(f64::NAN) };
    }
}
