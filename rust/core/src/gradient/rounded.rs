//! One tree's gradients, in the cheapest form that keeps their digits.
//!
//! Most rows of a large table are packed. The others, and all rows of a small table, are summed on
//! a wide grid. If even that would blur many rows, as when weights span twelve orders of magnitude,
//! what it rounds off is summed apart on a finer grid, and so on: like the limbs of a long integer.

use std::borrow::Cow;

use super::{Grid, Packed, Packing, Pair};
use crate::data::{Role, Rows};
use crate::kernels::memory::collect;
use crate::kernels::vectorized;
use crate::{Result, Share, Threads};

/// By chance a few gradients are always near zero. One in this many may be blurred, and one
/// more: that of the row at a median.
const ROWS_PER_BLURRED: usize = 1024;
/// For a million rows, these reach 38 orders of magnitude below the largest.
const MOST_LIMBS: usize = 4;

/// A value for each row, to be rounded to a grid as it is added.
pub struct Limb<'a> {
    pub pairs: Cow<'a, [Pair]>,
    pub grid: Grid,
    /// The same packed, for the rows whose role is [`Role::Packed`]. Only a first limb has these.
    pub packed: Option<(Packing, &'a [Packed])>,
}

impl Limb<'_> {
    /// The grid of the sampled rows with a role.
    pub fn grid_of(&self, role: Role) -> Grid {
        match self.packed {
            Some((packing, _)) if role == Role::Packed => packing.grid(),
            _ => self.grid,
        }
    }
}

pub struct Rounded<'a> {
    /// The pairs themselves, and then what each limb leaves over. Nearly always there is just one.
    pub limbs: Vec<Limb<'a>>,
    /// Each row's pair as its role rounds it, and zero if it is not sampled, for finders that meet
    /// rows in any order. Empty until [`Self::spell_out`].
    pub by_row: &'a [Pair],
    /// The sum of `by_row`.
    pub total: Pair,
}

impl<'a> Rounded<'a> {
    pub fn new(
        pairs: &'a [Pair],
        packed: Option<(Packing, &'a [Packed])>,
        mut grid: Grid,
        damping: f64,
        (root, share): (&Rows, &Share),
    ) -> Result<Self> {
        let all_rows = share.all_rows();
        let is_too_coarse = |grid: Grid| -> Result<bool> {
            let is_blurred = grid.blur_test(all_rows, damping);
            // A packed row is sharp on its own grid, so it is on any finer one.
            let wide = root.runs.iter().filter(|run| run.role == Role::Wide);
            let (mut gradients, mut hessians) = (0, 0);
            let mut count = |[g, h]: [bool; 2]| {
                (gradients, hessians) = (gradients + usize::from(g), hessians + usize::from(h));
            };
            vectorized!(for run in wide {
                match run.as_range() {
                    Some(rows) => pairs[rows].iter().for_each(|&pair| count(is_blurred(pair))),
                    None => run.rows().for_each(|row| count(is_blurred(pairs[row]))),
                }
            });
            let blurred = share.sum(vec![Pair { g: gradients as f64, h: hessians as f64 }])?[0];
            Ok(blurred.h > 0.0 || blurred.g > (1 + all_rows / ROWS_PER_BLURRED) as f64)
        };
        let mut limbs = vec![Limb { pairs: pairs.into(), grid, packed }];
        while limbs.len() < MOST_LIMBS && is_too_coarse(grid)? {
            let rest = limbs[limbs.len() - 1].pairs.iter().map(|&pair| pair - grid.round(pair));
            let rest = collect(pairs.len(), rest)?;
            grid = Grid::wide(grid.step, all_rows);
            limbs.push(Limb { pairs: rest.into(), grid, packed: None });
        }
        Ok(Self { limbs, by_row: &[], total: Pair::ZERO })
    }

    /// Sets `by_row`, in `room`, which has an entry for each row. `shard_rows` is the runs' most.
    pub fn spell_out(
        &mut self,
        root: &Rows,
        room: &'a mut [Pair],
        shard_rows: usize,
        threads: &Threads,
    ) -> Result<()> {
        let (first, is_alone) = (&self.limbs[0], self.limbs.len() == 1);
        // Sorted rows have no use for limbs: they are added in order, so they need no grid.
        let grid_of = |role| if is_alone { first.grid_of(role) } else { Grid::NONE };
        let pairs = &*first.pairs;
        let shards = room.chunks_mut(shard_rows).zip(root.runs.chunk_by(|a, b| a.base == b.base));
        let sums = threads.map(pairs.len(), shards, |(shard, runs)| {
            let mut sum = Pair::ZERO;
            for run in runs {
                let grid = (run.role != Role::Unsampled).then(|| grid_of(run.role));
                for (&offset, row) in run.offsets.iter().zip(run.rows()) {
                    let pair = grid.map_or(Pair::ZERO, |grid| grid.round(pairs[row]));
                    shard[usize::from(offset)] = pair;
                    sum += pair;
                }
            }
            Ok(sum)
        })?;
        // Without a grid, a sum depends on its order, which must not depend on the shards.
        let parts = if is_alone { &sums[..] } else { &*room };
        self.total = parts.iter().fold(Pair::ZERO, |total, &part| total + part);
        self.by_row = room;
        Ok(())
    }
}
