//! The byte columns that one tree builds histograms of.

use super::spares::{Loan, Spares};
use crate::data::{Bins, ByRow, ByteColumn, BytePanel, Panel, in_panels};
use crate::kernels::accumulate::RowMajor;
use crate::{Result, Threads};

/// Copying this many columns costs about as much as a tree's histograms of one.
const COPIES_PER_COLUMN: usize = 8;

/// One panel's worth of columns.
pub struct Layout<'a> {
    pub columns: Vec<&'a ByteColumn>,
    /// The number of codes in each column.
    pub codes: Vec<usize>,
    /// Each drawn feature, with its column's position and its own among that column's members.
    pub features: Vec<(usize, (usize, usize))>,
    by_row: Storage<'a>,
}

enum Storage<'a> {
    Shared(RowMajor<'a>),
    Own(ByRow<Loan<'a, u8>>),
}

impl<'a> Layout<'a> {
    /// Layouts that hold every byte feature which is `drawn`.
    ///
    /// Fetching a row costs the same however few of its columns are used. So if many are not drawn,
    /// the tree gets fewer and narrower panels of its own.
    pub fn all(
        bins: &'a Bins,
        drawn: &[bool],
        spares: &'a Spares,
        threads: &Threads,
    ) -> Result<Vec<Self>> {
        let is_used = |column: &&ByteColumn| column.members.iter().any(|m| drawn[m.feature]);
        let panels = bins.panels.iter().filter_map(|panel| match panel {
            Panel::Bytes(panel) if panel.columns.iter().any(|c| is_used(&c)) => Some(panel),
            _ => None,
        });
        let (used, unused): (Vec<_>, Vec<_>) =
            panels.clone().flat_map(|panel| &panel.columns).partition(is_used);
        if unused.len() * COPIES_PER_COLUMN <= used.len()
            || !panels.clone().all(BytePanel::has_columns)
        {
            let shared = panels.map(|panel| {
                Self::new(
                    panel.columns.iter().collect(),
                    drawn,
                    Storage::Shared(panel.by_row.view()),
                )
            });
            return Ok(shared.collect());
        }
        let own = threads.map(bins.rows * used.len() / 8, in_panels(used), |columns| {
            let by_row =
                ByRow::new(columns.iter().copied(), |len| spares.bytes.borrow(len), threads)?;
            Ok(Self::new(columns, drawn, Storage::Own(by_row)))
        })?;
        Ok(own.into_vec())
    }

    fn new(columns: Vec<&'a ByteColumn>, drawn: &[bool], by_row: Storage<'a>) -> Self {
        let members = columns.iter().enumerate().flat_map(|(slot, column)| {
            column.members.iter().enumerate().map(move |(i, member)| (member.feature, (slot, i)))
        });
        let features = members.filter(|&(feature, _)| drawn[feature]).collect();
        let codes = columns.iter().map(|column| column.code_count).collect();
        Self { columns, codes, features, by_row }
    }

    pub fn by_row(&self) -> RowMajor<'_> {
        match &self.by_row {
            Storage::Shared(matrix) => *matrix,
            Storage::Own(by_row) => by_row.view(),
        }
    }
}
