//! A whole table, binned.

use super::join::join;
use super::plan::{Binned, Plan, bin, choose_lists};
use super::sparse::ListedColumn;
use super::survey::{Survey, Surveyor};
use super::{BytePanel, Cuts, Matrix, Router, SortedColumn, SparsePanel};
use crate::error::ensure;
use crate::model::Rule;
use crate::{Result, Threads};

/// Row numbers are 32 bits wide.
const MOST_ROWS: usize = 1 << 31;
const MOST_BINS: usize = 65_535;

/// Features that are stored, and searched for splits, together.
pub enum Panel {
    Bytes(BytePanel),
    Sparse(SparsePanel),
    Sorted(SortedColumn),
}

/// A table with every value replaced by its bin. Any number of fits may share one.
pub struct Bins {
    pub(crate) rows: usize,
    /// One for each feature.
    pub(crate) cuts: Vec<Cuts>,
    /// A feature with a single bin is in none.
    pub(crate) panels: Vec<Panel>,
    /// Each feature's panel, and its column there.
    homes: Vec<(usize, usize)>,
}

impl Bins {
    /// At most `max_bin` quantile bins for each numeric feature: of rows, or of their `weights`.
    pub fn quantiles(
        matrix: &Matrix,
        max_bin: usize,
        weights: Option<&[u32]>,
        threads: &Threads,
    ) -> Result<Self> {
        ensure!(
            (2..=MOST_BINS).contains(&max_bin),
            "max_bin must be 2 to {MOST_BINS}, got {max_bin}"
        );
        let mut bins = Self::empty(matrix)?;
        let (features, surveyor) =
            ((0..bins.cuts.len()).collect::<Vec<_>>(), Surveyor::new(matrix, max_bin, weights)?);
        let mut plans = bins.plan(
            matrix,
            &features,
            &surveyor,
            |_, survey| Cuts::quantiles(survey, max_bin),
            threads,
        )?;
        choose_lists(&mut plans, &bins.cuts);
        bins.add_binned(matrix, &plans, threads)?;
        Ok(bins)
    }

    /// For each feature, the least value of each bin but the first.
    pub fn edges(&self) -> impl Iterator<Item = &[f64]> {
        self.cuts.iter().map(|cuts| cuts.edges.as_slice())
    }

    /// A bin for every distinct value, for the exact method.
    ///
    /// If trees are to be `deep`, most nodes will be small, and storage suits those.
    pub fn exact(matrix: &Matrix, deep: bool, threads: &Threads) -> Result<Self> {
        let mut bins = Self::empty(matrix)?;
        let columns = threads.map(50 * matrix.size(), 0..bins.cuts.len(), |feature| {
            SortedColumn::if_varied(matrix, feature, threads)
        })?;
        let mut others = Vec::new();
        for (feature, column) in columns.into_iter().enumerate() {
            if let Some((column, cuts)) = column {
                bins.cuts[feature] = cuts;
                bins.add_panel(Panel::Sorted(column));
            } else {
                others.push(feature);
            }
        }
        let surveyor = Surveyor::new(matrix, usize::MAX, None)?;
        let cut =
            |_, survey: &Survey| Cuts::exact(survey.counts.iter().map(|count| count.0).collect());
        let mut plans = bins.plan(matrix, &others, &surveyor, cut, threads)?;
        choose_lists(&mut plans, &bins.cuts);
        plans.iter_mut().for_each(|plan| plan.is_listed |= deep);
        bins.add_binned(matrix, &plans, threads)?;
        Ok(bins)
    }

    /// Another table in these quantile bins, which trees that were grown on them can route.
    pub fn alike(&self, matrix: &Matrix, threads: &Threads) -> Result<Self> {
        let mut bins = Self::empty(matrix)?;
        ensure!(bins.cuts.len() == self.cuts.len(), "the tables have different features");
        let features: Vec<_> = (0..self.cuts.len()).filter(|&f| self.cuts[f].bins() > 1).collect();
        let cut = |feature: usize, survey: &Survey| {
            self.cuts[feature].clone().with_missing(survey.has_missing)
        };
        let mut plans = bins.plan(matrix, &features, &Surveyor::glance(matrix)?, cut, threads)?;
        choose_lists(&mut plans, &bins.cuts);
        bins.add_binned(matrix, &plans, threads)?;
        Ok(bins)
    }

    /// No bins at all, for refitting leaves.
    pub fn empty(matrix: &Matrix) -> Result<Self> {
        let (rows, features) = (matrix.rows(), matrix.schema.columns.len());
        ensure!((1..=MOST_ROWS).contains(&rows), "X must have 1 to {MOST_ROWS} rows, got {rows}");
        let (cuts, homes) = (vec![Cuts::default(); features], vec![(0, 0); features]);
        Ok(Self { rows, cuts, panels: Vec::new(), homes })
    }

    /// Stores some features in byte panels and sparse panels.
    fn add_binned(&mut self, matrix: &Matrix, plans: &[Plan], threads: &Threads) -> Result<()> {
        let cuts = &self.cuts;
        let binned =
            matrix.map_groups(plans, threads, |plans| bin(matrix, plans, cuts, threads))?;
        let (mut bytes, mut lists) = (Vec::new(), Vec::new());
        for (&Plan { feature, usual, .. }, binned) in plans.iter().zip(binned) {
            match binned {
                Binned::Bytes(bins) => bytes.push((feature, bins)),
                Binned::Listed(entries) => {
                    lists.push(ListedColumn::new(
                        feature,
                        cuts[feature].bin(usual),
                        entries,
                        self.rows,
                    )?);
                }
            }
        }
        let bytes = BytePanel::all(join(bytes, cuts, threads)?, threads)?.into_iter();
        let sparse = SparsePanel::all(lists, self.rows, cuts, threads)?.into_iter();
        sparse.map(Panel::Sparse).chain(bytes.map(Panel::Bytes)).for_each(|p| self.add_panel(p));
        Ok(())
    }

    /// Sets the features' cuts, and returns a plan for each that has more than one bin.
    fn plan(
        &mut self,
        matrix: &Matrix,
        features: &[usize],
        surveyor: &Surveyor,
        cut: impl Fn(usize, &Survey) -> Cuts + Sync,
        threads: &Threads,
    ) -> Result<Vec<Plan>> {
        let surveyed = matrix.map_groups(features, threads, |features| {
            let surveys = surveyor.survey(features, threads)?.into_iter().zip(features);
            let conclusions = surveys.map(|(survey, &feature)| {
                let cuts = matrix
                    .levels(feature, threads)?
                    .map_or_else(|| cut(feature, &survey), Cuts::levels);
                Ok((Plan::new(matrix, feature, &survey, &cuts), cuts))
            });
            conclusions.collect()
        })?;
        let mut plans = Vec::new();
        for (plan, cuts) in surveyed.into_iter().filter(|(_, cuts)| cuts.bins() > 1) {
            self.cuts[plan.feature] = cuts;
            plans.push(plan);
        }
        Ok(plans)
    }

    fn add_panel(&mut self, panel: Panel) {
        let mut house = |feature: usize, column| self.homes[feature] = (self.panels.len(), column);
        match &panel {
            Panel::Bytes(panel) => {
                for (position, column) in panel.columns.iter().enumerate() {
                    column.members.iter().for_each(|member| house(member.feature, position));
                }
            }
            Panel::Sparse(panel) => {
                panel.columns.iter().zip(0..).for_each(|(c, i)| house(c.feature, i));
            }
            Panel::Sorted(column) => house(column.feature, 0),
        }
        self.panels.push(panel);
    }

    /// Applies a rule to binned rows, as prediction would to their values.
    pub(crate) fn router(&self, rule: &Rule) -> Router<'_> {
        let feature = rule.feature as usize;
        let (panel, column) = self.homes[feature];
        Router::new(rule, &self.cuts[feature], &self.panels[panel], column)
    }
}
