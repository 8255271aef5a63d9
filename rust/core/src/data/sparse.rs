//! Features stored as lists: those that mostly have one value, and those with too many bins for
//! a byte.

use super::{Cuts, Entry};
use crate::error::ensure;
use crate::kernels::accumulate_listed::{Lists, MOST_EVEN_WIDTH};
use crate::kernels::memory::{collect, zeroed};
use crate::kernels::store::{Buffer, Store};
use crate::pool::Few;
use crate::{Result, Threads};

/// A panel is full once it has more cells than the L2 cache holds well…
const LEAST_CELLS: usize = 1 << 14;
/// …and enough entries in a row to be worth looking the row up.
const LEAST_ENTRIES_PER_ROW: usize = 12;

/// With an entry for one row in this many, a column keeps every row's bin, to look rows up by.
const ROWS_PER_ENTRY_TO_INDEX: usize = 8;

/// One feature's bins.
pub struct ListedColumn {
    pub feature: usize,
    /// The bin of the rows that are not listed. Its sum is found by subtraction.
    pub usual_bin: u32,
    /// By ascending row.
    pub entries: Buffer<Entry>,
    /// Every row's bin, or nothing.
    pub(super) bins: Buffer<u32>,
}

impl ListedColumn {
    pub fn new(
        feature: usize,
        usual_bin: u32,
        entries: Vec<Entry>,
        rows: usize,
        store: &Store,
    ) -> Result<Self> {
        let len = if entries.len() * ROWS_PER_ENTRY_TO_INDEX >= rows { rows } else { 0 };
        let mut bins = collect(len, std::iter::repeat_n(usual_bin, len))?;
        if len > 0 {
            entries.iter().for_each(|entry| bins[entry.row as usize] = entry.bin);
        }
        Ok(Self { feature, usual_bin, entries: store.keep(entries)?, bins: store.keep(bins)? })
    }
}

/// A number for each cell of some columns. A cell is one bin of one column.
pub struct Numbering {
    /// Each column's feature and usual bin, side by side for the search to stream through.
    pub labels: Vec<(u32, u32)>,
    /// Each column's first cell, and at last the number of cells.
    pub first_cells: Vec<u32>,
}

impl Numbering {
    pub fn new(columns: impl Iterator<Item = (usize, u32)>, cuts: &[Cuts]) -> Result<Self> {
        let (mut labels, mut first_cells, mut end) = (Vec::new(), vec![0], 0);
        for (feature, usual_bin) in columns {
            end += cuts[feature].bins();
            ensure!(u32::try_from(end).is_ok(), "X has too many distinct values: over {end}");
            labels.push((feature as u32, usual_bin));
            first_cells.push(end as u32);
        }
        Ok(Self { labels, first_cells })
    }

    pub fn cell_count(&self) -> usize {
        self.first_cells[self.labels.len()] as usize
    }
}

/// Some listed features, twice: by column for partitioning and by row for histograms.
pub struct SparsePanel {
    pub columns: Vec<ListedColumn>,
    pub numbering: Numbering,
    rows: usize,
    /// Empty if each row has a cell in each column: its usual one, as a filler, if no other.
    row_starts: Buffer<u32>,
    cells: Buffer<u32>,
}

impl SparsePanel {
    pub fn all(
        columns: Vec<ListedColumn>,
        rows: usize,
        cuts: &[Cuts],
        store: &Store,
        threads: &Threads,
    ) -> Result<Few<Self>> {
        let work = 10 * columns.iter().map(|column| column.entries.len()).sum::<usize>();
        let mut groups: Vec<Vec<ListedColumn>> = Vec::new();
        let (mut cells, mut entries) = (0, 0);
        for column in columns {
            let is_full = cells >= LEAST_CELLS && entries >= LEAST_ENTRIES_PER_ROW * rows;
            if groups.is_empty() || is_full || entries > 1 << 30 {
                (cells, entries) = (0, 0);
                groups.push(Vec::new());
            }
            cells += cuts[column.feature].bins();
            entries += column.entries.len();
            groups.last_mut().expect("one was just pushed").push(column);
        }
        threads
            .map(work, groups.into_iter(), |columns| Self::new(columns, rows, cuts, store, threads))
    }

    fn new(
        columns: Vec<ListedColumn>,
        rows: usize,
        cuts: &[Cuts],
        store: &Store,
        threads: &Threads,
    ) -> Result<Self> {
        let numbering = Numbering::new(columns.iter().map(|c| (c.feature, c.usual_bin)), cuts)?;
        let is_even =
            columns.len() <= MOST_EVEN_WIDTH && columns.iter().all(|c| !c.bins.is_empty());
        let (row_starts, cells) = if is_even {
            (Vec::new(), even_lists(&columns, &numbering.first_cells, rows)?)
        } else {
            ragged_lists(&columns, &numbering.first_cells, rows, threads)?
        };
        Ok(Self {
            columns,
            numbering,
            rows,
            row_starts: store.keep(row_starts)?,
            cells: store.keep(cells)?,
        })
    }

    /// Whether a sum for every cell stays in the L2 cache.
    pub fn is_cached(&self) -> bool {
        self.numbering.cell_count() <= 2 * LEAST_CELLS
    }

    /// About how many entries so many rows have.
    pub fn entries_in(&self, rows: usize) -> usize {
        (self.cells.len() as f64 * rows as f64 / self.rows as f64) as usize
    }

    pub fn by_row(&self) -> Lists<'_> {
        let width = self.row_starts.is_empty().then_some(self.columns.len());
        Lists { starts: &self.row_starts, cells: &self.cells, width }
    }

    /// The cells in [`Self::by_row`] that are only there to make rows equally long.
    pub fn fillers(&self) -> impl Iterator<Item = usize> {
        let columns = self
            .columns
            .iter()
            .zip(&self.numbering.first_cells)
            .take(self.by_row().width.unwrap_or(0));
        columns.map(|(column, first_cell)| (first_cell + column.usual_bin) as usize)
    }
}

/// Each row's cell in each column.
fn even_lists(columns: &[ListedColumn], first_cells: &[u32], rows: usize) -> Result<Vec<u32>> {
    let mut cells = zeroed(rows * columns.len())?;
    for (position, (column, first_cell)) in columns.iter().zip(first_cells).enumerate() {
        let slots = cells[position..].iter_mut().step_by(columns.len());
        slots.zip(&*column.bins).for_each(|(cell, bin)| *cell = first_cell + bin);
    }
    Ok(cells)
}

/// Where each row's cells start, and the cells.
fn ragged_lists(
    columns: &[ListedColumn],
    first_cells: &[u32],
    rows: usize,
    threads: &Threads,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let mut row_starts = zeroed::<u32>(rows + 1)?;
    let entries = columns.iter().flat_map(|column| &*column.entries);
    entries.for_each(|entry| row_starts[entry.row as usize] += 1);
    // Each start begins at its row's end, and counts down as the row is filled.
    (1..=rows).for_each(|row| row_starts[row] += row_starts[row - 1]);
    let mut cells = zeroed(row_starts[rows] as usize)?;
    for (column, first_cell) in columns.iter().zip(first_cells).rev() {
        threads.check()?;
        for entry in &*column.entries {
            let start = &mut row_starts[entry.row as usize];
            *start -= 1;
            cells[*start as usize] = first_cell + entry.bin;
        }
    }
    Ok((row_starts, cells))
}
