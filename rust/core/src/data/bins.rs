//! A whole table, binned.

use once_cell::race::OnceBox;

use super::binner::Binner;
use super::finds::Finds;
use super::plan::Cutting;
use super::survey::weigh;
use super::{BytePanel, Cuts, Matrix, Numbering, Router, SortedColumn, SparsePanel};
use crate::error::ensure;
use crate::kernels::store::Store;
use crate::model::Rule;
use crate::{Result, Share, Threads};

/// Row numbers are 32 bits wide.
const MOST_ROWS: usize = 1 << 31;

/// Features that are stored, and searched for splits, together.
pub enum Panel {
    Bytes(BytePanel),
    Sparse(SparsePanel),
    Sorted(Vec<SortedColumn>),
}

impl Panel {
    /// Whether its finder meets the root's rows column by column, and so in no order.
    pub(crate) fn is_read_by_column(&self) -> bool {
        match self {
            Self::Bytes(_) => false,
            Self::Sparse(panel) => !panel.is_cached(),
            Self::Sorted(_) => true,
        }
    }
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
    numbering: OnceBox<Numbering>,
}

impl Bins {
    /// At most `max_bin` quantile bins for each numeric feature: of rows, or of their `weights`.
    pub fn quantiles(
        matrix: &Matrix,
        max_bin: usize,
        weights: Option<&[u32]>,
        threads: &Threads,
    ) -> Result<Self> {
        let cutting = Cutting::Quantiles(max_bin, &Share::whole(matrix.rows()));
        let (bins, features) =
            (cutting.no_bins(matrix.schema.columns.len())?, 0..matrix.schema.columns.len());
        bins.add(matrix, features.collect(), cutting, (weights, false), threads)
    }

    /// For each feature, the least value of each bin but the first.
    pub fn edges(&self) -> impl Iterator<Item = &[f64]> {
        self.cuts.iter().map(|cuts| cuts.edges.as_slice())
    }

    /// A bin for every distinct value, for the exact method.
    ///
    /// If trees are to be `deep`, most nodes will be small, and storage suits those.
    pub fn exact(matrix: &Matrix, deep: bool, threads: &Threads) -> Result<Self> {
        let mut bins = Self::empty(matrix.rows(), matrix.schema.columns.len())?;
        let columns = threads.map(50 * matrix.size(), 0..bins.cuts.len(), |feature| {
            SortedColumn::if_varied(matrix, feature, threads)
        })?;
        let (mut sorted, mut others) = (Vec::new(), Vec::new());
        for (feature, column) in columns.into_iter().enumerate() {
            if let Some((column, cuts)) = column {
                bins.cuts[feature] = cuts;
                sorted.push(column);
            } else {
                others.push(feature);
            }
        }
        if !sorted.is_empty() {
            bins.add_panel(Panel::Sorted(sorted));
        }
        bins.add(matrix, others, Cutting::Exact(matrix.rows()), (None, deep), threads)
    }

    /// Another table in these quantile bins, which trees that were grown on them can route.
    pub fn alike(&self, matrix: &Matrix, threads: &Threads) -> Result<Self> {
        let cutting = Cutting::Like(self, matrix.rows());
        let features = (0..self.cuts.len()).filter(|&feature| self.cuts[feature].bins() > 1);
        cutting.no_bins(matrix.schema.columns.len())?.add(
            matrix,
            features.collect(),
            cutting,
            (None, false),
            threads,
        )
    }

    /// No bins at all, for refitting leaves.
    pub fn empty(rows: usize, features: usize) -> Result<Self> {
        ensure!((1..=MOST_ROWS).contains(&rows), "X must have 1 to {MOST_ROWS} rows, got {rows}");
        let (cuts, homes) = (vec![Cuts::default(); features], vec![(0, 0); features]);
        Ok(Self { rows, cuts, panels: Vec::new(), homes, numbering: OnceBox::new() })
    }

    /// Bins some features of a whole table. Only a few features' finds are in memory at once.
    fn add(
        self,
        matrix: &Matrix,
        mut features: Vec<usize>,
        cutting: Cutting,
        (weights, lists_all): (Option<&[u32]>, bool),
        threads: &Threads,
    ) -> Result<Self> {
        let sampling = cutting.sampling()?;
        let planned = matrix.map_groups(&mut features, threads, |features| {
            let mut finds: Vec<_> = features.iter().map(|&f| Finds::new(matrix, f)).collect();
            sampling.scan(matrix, 0, &mut finds, threads)?;
            let surveys = finds
                .into_iter()
                .map(|finds| threads.check().and_then(|()| finds.into_survey(&sampling)));
            let mut surveys = surveys.collect::<Result<Vec<_>>>()?;
            if let Some(weights) = weights {
                weigh(&mut surveys, matrix, weights, sampling.max_bin, threads)?;
            }
            Ok(surveys.iter().map(|survey| cutting.plan(survey)).collect::<Vec<_>>())
        })?;
        let mut binner =
            Binner::new(self, planned.into_iter().flatten(), lists_all, Store::default(), threads)?;
        binner.add(matrix, threads)?;
        binner.finish(threads)
    }

    pub(super) fn add_panel(&mut self, panel: Panel) {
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
            Panel::Sorted(columns) => {
                columns.iter().zip(0..).for_each(|(c, i)| house(c.feature, i));
            }
        }
        self.panels.push(panel);
    }

    /// Numbers every feature's cells. Its usual bin is the one that it does not list, or its first.
    pub(crate) fn numbering(&self) -> Result<&Numbering> {
        let unlisted_bins = self.homes.iter().zip(&self.cuts).map(|(&(panel, column), cuts)| {
            match self.panels.get(panel) {
                Some(Panel::Sparse(panel)) if cuts.bins() > 1 => panel.columns[column].usual_bin,
                _ => 0,
            }
        });
        let new = || Numbering::new(unlisted_bins.enumerate(), &self.cuts).map(Box::new);
        self.numbering.get_or_try_init(new)
    }

    /// Applies a rule to binned rows, as prediction would to their values.
    pub(crate) fn router(&self, rule: &Rule) -> Router<'_> {
        let feature = rule.feature as usize;
        let (panel, column) = self.homes[feature];
        Router::new(rule, &self.cuts[feature], &self.panels[panel], column)
    }
}
