//! The last passes over a tree's rows: finding their leaves, summing those, and updating margins.
//!
//! A leaf's rows are scattered, so each row's leaf is first noted in row order. The passes over
//! gradients and margins can then stream. The last split on a path never moves any rows: it is
//! applied while noting, shard by shard, when its column is likely to be in the cache.

use super::root::shard_rows;
use crate::data::{Role, Rows};
use crate::gradient::{Limb, Pair, Rounded};
use crate::model::Rule;
use crate::{Bins, Result, Threads};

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
        for tip in tips {
            let router = tip.rule.map(|rule| bins.router(&rule));
            for run in &tip.rows.runs {
                let slot = (2 * tip.first_leaf) as u32 + u32::from(run.role == Role::Unsampled);
                runs_by_shard[run.base as usize / len].push((run, router, slot));
            }
        }
        threads.map(rows, slots.chunks_mut(len).zip(runs_by_shard), |(slots, runs)| {
            for (run, router, slot) in runs {
                let mut note = |offset: u16, goes_left: bool| {
                    slots[usize::from(offset)] = slot + 2 * u32::from(!goes_left);
                };
                match router {
                    Some(router) => router.for_each(run, note),
                    None => run.offsets.iter().for_each(|&offset| note(offset, true)),
                }
            }
            Ok(())
        })?;
        let leaves = tips.iter().map(|tip| 1 + usize::from(tip.rule.is_some())).sum();
        Ok(Self { slots, leaves })
    }

    /// Each leaf's sum, at full width even if the splits were found on packed gradients.
    pub fn sums(&self, gradients: &Rounded, threads: &Threads) -> Result<Vec<Pair>> {
        let mut sums = vec![Pair::ZERO; self.leaves];
        for limb in &gradients.limbs {
            let parts = self.sums_by_slot(limb, threads)?;
            for (leaf, sum) in sums.iter_mut().enumerate() {
                *sum += parts.iter().fold(Pair::ZERO, |sum, part| sum + part[2 * leaf]);
            }
        }
        Ok(sums)
    }

    pub fn add_to(&self, margins: &mut [f64], values: &[f64], threads: &Threads) -> Result<()> {
        let len = shard_rows(self.slots.len(), threads);
        let shards = margins.chunks_mut(len).zip(self.slots.chunks(len));
        threads.map(self.slots.len() / 2, shards, |(margins, slots)| {
            for (margin, &slot) in margins.iter_mut().zip(slots) {
                *margin += values[slot as usize / 2];
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Each thread's share of each slot's sum.
    fn sums_by_slot(&self, limb: &Limb, threads: &Threads) -> Result<Vec<Vec<Pair>>> {
        let len = shard_rows(self.slots.len(), threads);
        let shards = self.slots.chunks(len).zip(limb.pairs.chunks(len));
        let start = || Ok(vec![Pair::ZERO; 2 * self.leaves]);
        threads.fold(self.slots.len(), shards, start, |sums, (slots, pairs)| {
            let (sums, grid) = (sums.as_mut_slice(), limb.grid);
            for (&slot, &pair) in slots.iter().zip(pairs) {
                sums[slot as usize] += grid.round(pair);
            }
            Ok(())
        })
    }
}
