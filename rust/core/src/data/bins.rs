//! A whole table, binned.

use super::cuts::BYTE_BINS;
use super::router::BinColumn;
use super::survey::survey;
use super::{BytePanel, Cuts, Matrix, Router, SortedColumn};
use crate::error::ensure;
use crate::model::Rule;
use crate::{Result, Threads, TreeMethod};

/// Row numbers are 32 bits wide.
const MOST_ROWS: usize = 1 << 31;

/// Features that are stored, and searched for splits, together.
pub enum Panel {
    Bytes(BytePanel),
    Sorted(SortedColumn),
}

impl Panel {
    fn features(&self) -> &[usize] {
        match self {
            Self::Bytes(panel) => &panel.features,
            Self::Sorted(column) => std::slice::from_ref(&column.feature),
        }
    }
}

/// A table with every value replaced by its bin. Any number of fits may share one.
pub struct Bins {
    pub(crate) method: TreeMethod,
    pub(crate) rows: usize,
    /// One for each feature.
    pub(crate) cuts: Vec<Cuts>,
    /// By ascending feature. A feature with a single bin is in none.
    pub(crate) panels: Vec<Panel>,
}

impl Bins {
    /// At most `max_bin` quantile bins for each feature, for [`TreeMethod::Hist`].
    pub fn quantiles(matrix: &Matrix, max_bin: usize, threads: &Threads) -> Result<Self> {
        ensure!(
            (2..=BYTE_BINS).contains(&max_bin),
            "max_bin must be 2 to {BYTE_BINS}, got {max_bin}"
        );
        let rows = checked_rows(matrix)?;
        let cuts = survey(matrix, max_bin, threads, |survey| Cuts::quantiles(survey, max_bin))?;
        let varying: Vec<usize> = (0..cuts.len()).filter(|&f| cuts[f].bins() > 1).collect();
        let panel_count = varying.len().div_ceil(BytePanel::WIDTH).max(1);
        let groups = varying.chunks(varying.len().div_ceil(panel_count).max(1));
        let panels = threads.map(4 * rows * varying.len(), groups, |features| {
            BytePanel::new(matrix, features, &cuts, threads).map(Panel::Bytes)
        })?;
        Ok(Self { method: TreeMethod::Hist, rows, cuts, panels })
    }

    /// A bin for every distinct value, for [`TreeMethod::Exact`].
    pub fn exact(matrix: &Matrix, threads: &Threads) -> Result<Self> {
        let (rows, features) = (checked_rows(matrix)?, matrix.features());
        let columns = threads.map(50 * rows * features, 0..features, |feature| {
            let (column, cuts) = SortedColumn::new(matrix, feature, threads)?;
            Ok((Panel::Sorted(column), cuts))
        })?;
        let (panels, cuts) = columns.into_iter().unzip();
        Ok(Self { method: TreeMethod::Exact, rows, cuts, panels })
    }

    /// Applies a rule to binned rows, as prediction would to their values.
    pub(crate) fn router(&self, rule: &Rule) -> Router<'_> {
        let feature = rule.feature as usize;
        let panel = &self.panels[self.panels.partition_point(|p| p.features()[0] <= feature) - 1];
        let column = match panel {
            Panel::Bytes(panel) => panel.column(panel.features.partition_point(|&f| f < feature)),
            Panel::Sorted(column) => BinColumn::Words(&column.bins),
        };
        let cuts = &self.cuts[feature];
        let first_left = u32::from(cuts.has_missing && !rule.missing_left);
        let first_right = 1 + cuts.edges.partition_point(|&edge| edge < rule.threshold) as u32;
        Router { column, first_left, lefts: first_right - first_left }
    }
}

fn checked_rows(matrix: &Matrix) -> Result<usize> {
    let rows = matrix.rows();
    ensure!((1..=MOST_ROWS).contains(&rows), "X must have 1 to {MOST_ROWS} rows, got {rows}");
    Ok(rows)
}
