//! Trees made ready for scoring, and one row's way through them.

use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::coders::Coders;
use super::layout::{Layout, Plan};
use crate::error::ensure;
use crate::kernels::crown::Crown;
use crate::kernels::stand::Stand;
use crate::kernels::twigs::{Fork, SLOTS, Walks};
use crate::pool::Nanos;
use crate::{Result, Schema, Tree};

const CROWN_SLOTS: usize = Crown::MOST_TWIGS * SLOTS;

/// One row's key for each input.
pub type RowKeys = SmallVec<[i8; Stand::MOST_INPUTS]>;

pub struct Forest {
    pub(super) trees: Vec<Arc<Tree>>,
    pub(super) coders: Coders,
    pub(super) layout: Layout,
    pub(super) spare_inputs: usize,
    /// Up to this many rows, vectors would be too empty to beat taking the rows one by one.
    pub(super) most_single_rows: usize,
    work_per_row: Nanos,
}

impl Forest {
    pub fn new(trees: &[Arc<Tree>], schema: &Schema) -> Result<Self> {
        let (coders, forks) = Coders::new(trees, schema);
        let fits = coders.inputs + coders.outcomes.len + CROWN_SLOTS <= Fork::MOST_INPUTS
            && forks.len() < 1 << 28;
        ensure!(fits, "a model of {} nodes is too large to score", forks.len());
        let (mut layout, mut forks) =
            (Layout::new(trees.len(), coders.inputs, coders.outcomes.len), &*forks);
        for tree in trees {
            layout.push(tree, forks);
            forks = &forks[tree.nodes().len()..];
        }
        layout.pad();

        let twigs = |plan: &Plan| plan.crown.twigs() + 4 + 16 * usize::from(plan.crown.has_exits());
        Ok(Self {
            trees: trees.to_vec(),
            spare_inputs: layout.plans.iter().map(|p| p.crown.spare_inputs()).max().unwrap_or(0),
            most_single_rows: if layout.stands.is_some() { 16 } else { 10 },
            work_per_row: layout.plans.iter().map(twigs).sum::<usize>() / 16
                + (3 * coders.list.len() + coders.inputs / 8),
            coders,
            layout,
        })
    }

    /// A rough estimate of the time that scoring so many rows takes.
    pub fn work(&self, rows: usize) -> Nanos {
        rows.saturating_mul(self.work_per_row)
    }

    pub(super) fn leaf_values(&self, tree: usize, slot: u32) -> &[f64] {
        self.trees[tree].nodes()[self.layout.nodes[slot as usize] as usize].values()
    }

    /// The number that callers know the leaf in a slot by.
    pub(super) fn leaf_number(&self, tree: usize, slot: u32) -> i32 {
        self.trees[tree].number(self.layout.nodes[slot as usize] as usize) as i32
    }

    /// The room for one row's keys and outcomes.
    pub(super) fn row_len(&self) -> usize {
        Stand::padded(self.coders.inputs + self.coders.outcomes.len)
    }

    /// The keys of a row that has a value for every feature.
    pub(super) fn row_keys(&self, row: &[f64]) -> RowKeys {
        let mut keys: RowKeys = smallvec![0; self.row_len()];
        self.coders.encode_row(row, &mut keys);
        keys
    }

    /// Adds one row's leaves to its margins, tree by tree.
    pub(super) fn add_row_leaves(&self, keys: &mut [i8], trees: Range<usize>, margins: &mut [f64]) {
        if let [margin] = margins {
            let (values, mut sum) = (self.layout.values.as_slice(), *margin);
            self.find_row_leaves(keys, trees, |_, slots| {
                sum = slots.iter().fold(sum, |sum, &slot| sum + values[slot as usize]);
            });
            *margin = sum;
            return;
        }
        self.find_row_leaves(keys, trees, |first, slots| {
            for (number, &slot) in (first..).zip(slots) {
                if let Some(output) = self.layout.plans[number].output {
                    margins[output] += self.layout.values[slot as usize];
                } else {
                    let values = self.leaf_values(number, slot);
                    margins.iter_mut().zip(values).for_each(|(margin, value)| *margin += value);
                }
            }
        });
    }

    /// Writes the number of one row's leaf in each tree.
    pub(super) fn number_row_leaves(
        &self,
        keys: &mut [i8],
        trees: Range<usize>,
        numbers: &mut [i32],
    ) {
        self.find_row_leaves(keys, trees.clone(), |first, slots| {
            for (tree, &slot) in (first..).zip(slots) {
                numbers[tree - trees.start] = self.leaf_number(tree, slot);
            }
        });
    }

    /// Shows `visit` the slots of one row's leaves, some at a time, with the first one's tree.
    #[inline(always)]
    fn find_row_leaves(
        &self,
        keys: &mut [i8],
        trees: Range<usize>,
        mut visit: impl FnMut(usize, &[u32]),
    ) {
        let Layout { twigs, first_slots, stands, .. } = &self.layout;
        let (classes, outcomes) = keys.split_at_mut(self.coders.inputs);
        self.coders.outcomes.copy(classes, outcomes);
        let keys = &*keys;
        let (mut room, mut walks) = ([0; Stand::TREES], None);
        for group in trees.start / Stand::TREES..trees.end.div_ceil(Stand::TREES) {
            let start = group * Stand::TREES;
            let wanted = trees.start.max(start) - start..Stand::TREES.min(trees.end - start);
            let mut goes_on = true;
            if let Some(stands) = stands {
                let firsts = first_slots[start..].first_chunk().expect("they are padded");
                stands[group].0.run(keys, firsts, &mut room);
                goes_on = stands[group].1;
            } else {
                room = std::array::from_fn(|tree| (start + tree) as u32); // their doors
            }
            if goes_on {
                let before = room;
                let starts = wanted.clone().map(|tree| (tree as u8, before[tree]));
                let land = |tree: usize, slot| room[tree % Stand::TREES] = slot;
                twigs.walk(starts, keys.into(), walks.get_or_insert_with(Walks::default), land);
            }
            visit(start + wanted.start, &room[wanted]);
        }
    }
}
