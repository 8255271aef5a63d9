//! Sharing rows among threads, and taking each share through all the trees.

use bytemuck::Zeroable;

use super::background::{Columns, Comparison};
use super::pairs::{Pairs, pair};
use super::quadrature::POINTS;
use super::row::Row;
use super::sheet::Sheet;
use super::tile::{Lanes, Tile};
use super::{Explainer, Explanation};
use crate::error::ensure;
use crate::kernels::memory::{zeroed, zeroed_matrix};
use crate::{Matrix, Result, Threads};

/// The most rows that are grouped together for the interventional form.
const MOST_COMPARED: usize = 8192;

impl Explainer {
    /// Path-dependent values, a row at a time.
    pub(super) fn run_rows(
        &self,
        all: &mut Explanation,
        work: usize,
        threads: &Threads,
    ) -> Result<()> {
        self.check_covers()?;
        let used = &self.coding.used;
        let start = || Ok((Row::new(self.coding.inputs(), self.most_edges)?, zeroed(used.len())?));
        threads.fold(work, all.sheets(1), start, |(row, credits), mut sheet| {
            self.coding.encode_row(sheet.data, &mut row.keys);
            for (output, &mean) in self.means.iter().enumerate() {
                credits.fill(0.0);
                for (tour, values, points) in self.passes(output) {
                    threads.check()?;
                    row.add(tour, values, points, credits);
                }
                sheet.write(output, mean, used, |feature, _| credits[feature]);
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Path-dependent values and any interactions, a tile at a time.
    pub(super) fn run_tiles<const ROWS: usize>(
        &self,
        all: &mut Explanation,
        work: usize,
        threads: &Threads,
    ) -> Result<()> {
        self.check_covers()?;
        let (used, has_pairs) = (self.coding.used.len(), all.interactions.is_some());
        let points = self.rules.keys().last().map_or(0, |&count| count.min(POINTS));
        let start = || {
            let pairs = has_pairs.then(|| Pairs::new(used, self.depth)).transpose()?;
            Ok((Tile::<ROWS>::new(self.coding.inputs(), self.depth, points)?, zeroed(used)?, pairs))
        };
        threads.fold(work, all.sheets(ROWS), start, |(tile, credits, pairs), sheet| {
            self.fill_sheet(sheet, tile, credits, pairs.as_mut(), threads)
        })?;
        Ok(())
    }

    fn fill_sheet<const ROWS: usize>(
        &self,
        mut sheet: Sheet,
        tile: &mut Tile<ROWS>,
        credits: &mut [Lanes<ROWS>],
        mut pairs: Option<&mut Pairs<ROWS>>,
        threads: &Threads,
    ) -> Result<()> {
        let used = &self.coding.used;
        self.coding.encode_columns(sheet.data, tile.keys.as_flattened_mut(), ROWS)?;
        for (output, &mean) in self.means.iter().enumerate() {
            for pass @ (tour, values, points) in self.passes(output) {
                threads.check()?;
                match &mut pairs {
                    Some(pairs) => pairs.add(tile, pass, credits),
                    None => tile.add(tour, values, points, credits),
                }
            }
            let credit = |player: usize, row: usize| credits[player].0[row];
            sheet.write(output, mean, used, credit);
            if let Some(Pairs { sums, .. }) = &mut pairs {
                sheet.write_pairs(output, used, credit, |a, b, row| sums[pair(a, b)].0[row]);
                sums.fill(Lanes::zeroed());
            }
            credits.fill(Lanes::zeroed());
        }
        Ok(())
    }

    /// Interventional values.
    pub(super) fn compare(
        &self,
        all: &mut Explanation,
        background: &Matrix,
        work: usize,
        threads: &Threads,
    ) -> Result<()> {
        let count = background.rows();
        ensure!(
            count > 0 && u32::try_from(count).is_ok(),
            "background must have from 1 to 2³² − 1 rows, got {count}"
        );
        let background = Columns::new(&self.coding, &self.read(background)?)?;
        // The more rows there are in a task, the more of them share a pattern.
        let (used, rows) = (&self.coding.used, all.rows());
        let tasks = rows.div_ceil(MOST_COMPARED).next_multiple_of(threads.limit()).max(1);
        threads.map(work, all.sheets(rows.div_ceil(tasks).max(1)), |mut sheet| {
            let own = Columns::new(&self.coding, sheet.data)?;
            let mut comparison = Comparison::new(&own, &background, used.len(), self.depth)?;
            for (output, mut mean) in self.intercepts.iter().copied().enumerate() {
                let mut credits = zeroed_matrix(used.len(), own.rows)?;
                for (tour, values) in self.trees_of(output) {
                    threads.check()?;
                    mean += comparison.add(tour, values, &mut credits)?;
                }
                sheet.write(output, mean, used, |feature, row| credits[feature * own.rows + row]);
            }
            Ok(())
        })?;
        Ok(())
    }
}
