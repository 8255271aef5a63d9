//! One tree's gradients, in the cheapest form that keeps their digits.
//!
//! There are three forms. Most rows of a large table are packed. The others, and all rows of a
//! small table, are summed on one wide grid. And if even that would blur many rows, as when weights
//! span twelve orders of magnitude, each node gets a wide grid of its own.

use super::{Grid, Packed, Packing, Pair};
use crate::data::{Role, Rows};

/// By chance a few gradients are always near zero. One row in this many may be blurred.
const ROWS_PER_BLURRED: usize = 1024;

#[derive(Clone, Copy)]
pub struct Rounded<'a> {
    /// Each row's pair, not yet rounded.
    pub pairs: &'a [Pair],
    /// Each row's packed pair, for the rows whose role is [`Role::Packed`].
    pub packed: Option<(Packing, &'a [Packed])>,
    /// The wide grid of the whole tree, or `None` if each node has its own.
    pub shared_grid: Option<Grid>,
}

impl<'a> Rounded<'a> {
    /// Uses `wide` for the whole tree, unless it is too coarse; then makes every row wide.
    pub fn new(
        pairs: &'a [Pair],
        packed: Option<(Packing, &'a [Packed])>,
        wide: Grid,
        damping: f64,
        root: &mut Rows,
    ) -> Self {
        let is_blurred = wide.blur_test(pairs.len(), damping);
        // A packed row is sharp on its own grid, so it is on this finer one.
        let wide_runs = root.runs.iter().filter(|run| run.role == Role::Wide);
        let blurred = wide_runs.map(|run| run.rows().filter(|&row| is_blurred(pairs[row])).count());
        if blurred.sum::<usize>() <= pairs.len() / ROWS_PER_BLURRED {
            return Self { pairs, packed, shared_grid: Some(wide) };
        }
        for run in root.runs.iter_mut().filter(|run| run.role == Role::Packed) {
            run.role = Role::Wide;
        }
        Self { pairs, packed: None, shared_grid: None }
    }

    /// The wide grid for a node's sums.
    pub fn grid(&self, rows: &Rows) -> Grid {
        self.shared_grid.unwrap_or_else(|| {
            let pairs = rows.sampled().flat_map(|run| run.rows().map(|row| self.pairs[row]));
            Grid::wide(pairs.fold(Pair::ZERO, Pair::largest), rows.count())
        })
    }
}
