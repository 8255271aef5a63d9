//! Replacing values by their bins, and storing those as planned.

use super::join::join;
use super::plan::{Plan, choose_lists};
use super::sparse::ListedColumn;
use super::table::BLOCK_ROWS;
use super::{Binning, Bins, BytePanel, Cuts, Entry, Matrix, Panel, SparsePanel};
use crate::error::ensure;
use crate::kernels::memory::extend;
use crate::kernels::search::SearchTree;
use crate::kernels::store::{Buffer, Store};
use crate::{Result, Threads};

/// Bins that are being filled, a batch of rows at a time.
pub struct Binner {
    bins: Bins,
    features: Vec<(Plan, Binned)>,
    store: Store,
    rows_done: usize,
}

/// One feature's bins.
enum Binned {
    /// Every row's.
    Bytes(Buffer<u8>),
    /// By ascending row, those that are not the usual value's.
    Listed(Vec<Entry>),
}

impl Binner {
    /// Adds the planned features to `bins`, as lists if `lists_all`.
    pub(super) fn new(
        mut bins: Bins,
        planned: impl IntoIterator<Item = (Plan, Cuts)>,
        lists_all: bool,
        store: Store,
        threads: &Threads,
    ) -> Result<Self> {
        let mut plans = Vec::new();
        for (plan, cuts) in planned.into_iter().filter(|(_, cuts)| cuts.bins() > 1) {
            bins.cuts[plan.feature] = cuts;
            plans.push(plan);
        }
        choose_lists(&mut plans, &bins.cuts);
        let features = threads.map(bins.rows * plans.len() / 8, plans.into_iter(), |plan| {
            if plan.is_listed || lists_all {
                return Ok((plan, Binned::Listed(Vec::new())));
            }
            let mut codes = store.zeroed(bins.rows)?;
            codes.fill(bins.cuts[plan.feature].bin(plan.usual) as u8);
            Ok((plan, Binned::Bytes(codes)))
        })?;
        Ok(Self { features: features.into_vec(), bins, store, rows_done: 0 })
    }

    /// Takes the next rows.
    pub fn add(&mut self, matrix: &Matrix, threads: &Threads) -> Result<()> {
        let (first_row, cuts) =
            (matrix.follow(&mut self.rows_done, self.bins.rows)?, &self.bins.cuts);
        ensure!(cuts.len() == matrix.schema.columns.len(), "the tables have different features");
        matrix.map_groups(&mut self.features, threads, |group| {
            fill(matrix, first_row, group, cuts, threads)
        })?;
        Ok(())
    }

    /// Stores the features in byte panels and sparse panels.
    pub fn finish(self, threads: &Threads) -> Result<Bins> {
        let Self { mut bins, features, store, rows_done } = self;
        ensure!(rows_done == bins.rows, "the batches have {rows_done} rows, not {}", bins.rows);
        let (mut bytes, mut lists) = (Vec::new(), Vec::new());
        for (Plan { feature, usual, .. }, binned) in features {
            match binned {
                Binned::Bytes(codes) => bytes.push((feature, codes)),
                Binned::Listed(entries) => {
                    let usual_bin = bins.cuts[feature].bin(usual);
                    lists.push(ListedColumn::new(feature, usual_bin, entries, bins.rows, &store)?);
                }
            }
        }
        let bytes = BytePanel::all(join(bytes, &bins.cuts, &store, threads)?, &store, threads)?;
        let sparse = SparsePanel::all(lists, bins.rows, &bins.cuts, &store, threads)?;
        let panels =
            sparse.into_iter().map(Panel::Sparse).chain(bytes.into_iter().map(Panel::Bytes));
        panels.for_each(|panel| bins.add_panel(panel));
        Ok(bins)
    }
}

/// Bins a few features of a table whose rows start at `first_row`.
fn fill(
    matrix: &Matrix,
    first_row: usize,
    features: &mut [(Plan, Binned)],
    cuts: &[Cuts],
    threads: &Threads,
) -> Result<()> {
    let usual: Vec<_> = features.iter().map(|(plan, _)| (plan.feature, plan.usual)).collect();
    let table = |&(feature, _): &(usize, f64)| {
        (cuts[feature].binning != Binning::Levels).then(|| SearchTree::new(&cuts[feature].edges))
    };
    let tables: Vec<_> = usual.iter().map(table).collect();
    let (mut found, mut entries) = ([0; BLOCK_ROWS], Vec::with_capacity(BLOCK_ROWS));
    matrix.scan(&usual, threads, |i, rows, values| {
        let (plan, binned) = &mut features[i];
        let cuts = &cuts[plan.feature];
        match &tables[i] {
            Some(table) => table.ranks(values, &mut found[..values.len()]),
            None => found.iter_mut().zip(values).for_each(|(bin, &value)| *bin = cuts.bin(value)),
        }
        match binned {
            Binned::Bytes(codes) => {
                let codes = &mut codes[first_row..];
                rows.iter().zip(&found).for_each(|(&row, &bin)| codes[row as usize] = bin as u8);
                Ok(())
            }
            Binned::Listed(listed) => {
                let (usual_bin, first) = (cuts.bin(plan.usual), first_row as u32);
                let all =
                    rows.iter().zip(&found).map(|(&row, &bin)| Entry { row: first + row, bin });
                entries.clear();
                entries.extend(all.filter(|entry| entry.bin != usual_bin));
                extend(listed, &entries)
            }
        }
    })
}
