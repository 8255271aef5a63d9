//! The last passes over a tree's rows: finding their leaves, summing those, and updating margins.
//!
//! A leaf's rows are scattered, so each row's leaf is first noted in row order. The passes over
//! gradients and margins can then stream. The last split on a path never moves any rows: it is
//! applied while noting, shard by shard, when its column is likely to be in the cache.

use crate::data::{Role, Router, Rows, Run, shard_rows};
use crate::gradient::{Limb, Pair, Rounded};
use crate::kernels::partition::MARKED_AT_ONCE;
use crate::model::Rule;
use crate::pool::Few;
use crate::{Bins, Result, Share, Threads};

/// Neighbouring rows are often in one leaf, so each of this many adds to a sum of its own.
const LANES: usize = 4;

/// The rows of a leaf, or of two sibling leaves with the rule that tells them apart.
pub struct Tip<'a> {
    pub first_leaf: usize,
    pub rule: Option<Rule>,
    pub rows: Rows<'a>,
}

/// Each training row's leaf.
pub struct Assignment<'a> {
    /// Twice the leaf's number, plus one if the row is not in the sample.
    slots: &'a [u32],
    leaves: usize,
}

impl<'a> Assignment<'a> {
    /// Fills `slots`, which has an entry for each row.
    pub fn new(tips: &[Tip], bins: &Bins, slots: &'a mut [u32], threads: &Threads) -> Result<Self> {
        let (rows, len) = (slots.len(), shard_rows(slots.len(), threads));
        let mut runs_by_shard = vec![Vec::new(); rows.div_ceil(len)];
        let routers: Vec<_> =
            tips.iter().map(|tip| tip.rule.as_ref().map(|rule| bins.router(rule))).collect();
        for (tip, router) in tips.iter().zip(&routers) {
            for run in &tip.rows.runs {
                let slot = (2 * tip.first_leaf) as u32 + u32::from(run.role == Role::Unsampled);
                runs_by_shard[run.base as usize / len].push((run, router.as_ref(), slot));
            }
        }
        threads.map(rows, slots.chunks_mut(len).zip(runs_by_shard), |(slots, runs)| {
            for (run, router, slot) in runs {
                note(run, router, slot, slots);
            }
            Ok(())
        })?;
        let leaves = tips.iter().map(|tip| 1 + usize::from(tip.rule.is_some())).sum();
        Ok(Self { slots, leaves })
    }

    /// Each leaf's sum, at full width even if the splits were found on packed gradients.
    pub fn sums(&self, gradients: &Rounded, share: &Share, threads: &Threads) -> Result<Vec<Pair>> {
        let mut sums = vec![Pair::ZERO; self.leaves];
        for limb in &gradients.limbs {
            let parts = self.sums_by_slot(limb, threads)?;
            let lanes = |leaf: usize| parts.iter().flat_map(move |part| part[2 * leaf]);
            let own =
                (0..self.leaves).map(|leaf| lanes(leaf).fold(Pair::ZERO, |sum, lane| sum + lane));
            sums.iter_mut().zip(share.sum(own.collect())?).for_each(|(sum, limb)| *sum += limb);
        }
        Ok(sums)
    }

    pub fn add_to(&self, margins: &mut [f64], values: &[f64], threads: &Threads) -> Result<()> {
        let len = shard_rows(self.slots.len(), threads);
        let shards = margins.chunks_mut(len).zip(self.slots.chunks(len));
        threads.map(self.slots.len(), shards, |(margins, slots)| {
            for (margin, &slot) in margins.iter_mut().zip(slots) {
                *margin += values[slot as usize / 2];
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Each thread's share of each slot's sum.
    fn sums_by_slot(&self, limb: &Limb, threads: &Threads) -> Result<Few<Vec<[Pair; LANES]>>> {
        let len = shard_rows(self.slots.len(), threads);
        let shards = self.slots.chunks(len).zip(limb.pairs.chunks(len));
        let start = || Ok(vec![[Pair::ZERO; LANES]; 2 * self.leaves]);
        threads.fold(self.slots.len(), shards, start, |sums, (slots, pairs)| {
            let (sums, grid) = (sums.as_mut_slice(), limb.grid);
            for (row, (&slot, &pair)) in slots.iter().zip(pairs).enumerate() {
                sums[slot as usize][row % LANES] += grid.round(pair);
            }
            Ok(())
        })
    }
}

/// Gives a run's rows `slot`, or the next leaf's if `router` sends them right.
fn note(run: &Run, router: Option<&Router>, slot: u32, shard: &mut [u32]) {
    let mut marks = [1; MARKED_AT_ONCE];
    for offsets in run.offsets.chunks(MARKED_AT_ONCE) {
        if let Some(router) = router {
            router.mark(run.base, offsets, &mut marks[..offsets.len()]);
        }
        for (&offset, &goes_left) in offsets.iter().zip(&marks) {
            shard[usize::from(offset)] = slot + 2 - 2 * u32::from(goes_left);
        }
    }
}
