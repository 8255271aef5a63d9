//! One tree's gradients, in the cheapest form that keeps their digits.
//!
//! Most rows of a large table are packed. The others, and all rows of a small table, are summed on
//! a wide grid. If even that would blur many rows, as when weights span twelve orders of magnitude,
//! what it rounds off is summed apart on a finer grid, and so on: like the limbs of a long integer.

use std::borrow::Cow;

use super::{Grid, Packed, Packing, Pair};
use crate::Result;
use crate::data::{Role, Rows};
use crate::kernels::memory::collect;

/// By chance a few gradients are always near zero. One in this many may be blurred.
const ROWS_PER_BLURRED: usize = 1024;
/// For a million rows, these reach 38 orders of magnitude below the largest.
const MOST_LIMBS: usize = 4;

/// A value for each row, to be rounded to a grid as it is added.
pub struct Limb<'a> {
    pub pairs: Cow<'a, [Pair]>,
    pub grid: Grid,
}

pub struct Rounded<'a> {
    /// Each row's packed pair, for the rows whose role is [`Role::Packed`].
    pub packed: Option<(Packing, &'a [Packed])>,
    /// The pairs themselves, and then what each limb leaves over. Nearly always there is just one.
    pub limbs: Vec<Limb<'a>>,
}

impl<'a> Rounded<'a> {
    pub fn new(
        pairs: &'a [Pair],
        packed: Option<(Packing, &'a [Packed])>,
        mut grid: Grid,
        damping: f64,
        root: &Rows,
    ) -> Result<Self> {
        let is_too_coarse = |grid: Grid| {
            let is_blurred = grid.blur_test(pairs.len(), damping);
            // A packed row is sharp on its own grid, so it is on any finer one.
            let wide = root.runs.iter().filter(|run| run.role == Role::Wide);
            let (mut gradients, mut hessians) = (0, 0);
            for run in wide {
                for [g, h] in run.rows().map(|row| is_blurred(pairs[row])) {
                    gradients += usize::from(g);
                    hessians += usize::from(h);
                }
            }
            hessians > 0 || gradients > pairs.len() / ROWS_PER_BLURRED
        };
        let mut limbs = vec![Limb { pairs: pairs.into(), grid }];
        while limbs.len() < MOST_LIMBS && is_too_coarse(grid) {
            let rest = limbs[limbs.len() - 1].pairs.iter().map(|&pair| pair - grid.round(pair));
            let rest = collect(pairs.len(), rest)?;
            grid = Grid::wide(grid.step, pairs.len());
            limbs.push(Limb { pairs: rest.into(), grid });
        }
        Ok(Self { packed, limbs })
    }
}
