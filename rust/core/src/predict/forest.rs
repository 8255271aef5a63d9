//! Trees made ready for scoring, and one row's way through them.

use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::BLOCK_ROWS;
use super::coders::Coders;
use super::layout::Layout;
use crate::error::ensure;
use crate::kernels::crown::{Crown, MOST_LANES};
use crate::kernels::stand::Stand;
use crate::kernels::twigs::{Fork, SLOTS, Walks};
use crate::kernels::vectorized;
use crate::pool::Nanos;
use crate::{Result, Schema, Tree};

const CROWN_SLOTS: usize = Crown::MOST_TWIGS * SLOTS;
/// With very many inputs, blocks shrink so that their keys take about this much.
const BLOCK_BYTES: usize = 1 << 20;

/// One row's key for each input.
pub type RowKeys = SmallVec<[i8; Stand::MOST_INPUTS]>;

pub struct Forest {
    pub(super) trees: Vec<Arc<Tree>>,
    pub(super) coders: Coders,
    pub(super) layout: Layout,
    pub(super) spare_inputs: usize,
    /// Each with whether any of its trees goes on below it. Empty if a stand cannot run the trees.
    stands: Vec<(Stand, bool)>,
    work_per_row: Nanos,
}

impl Forest {
    pub fn new(trees: &[Arc<Tree>], schema: &Schema) -> Result<Self> {
        let (coders, gates) = Coders::new(trees, schema);
        let fits = coders.inputs + CROWN_SLOTS <= Fork::MOST_INPUTS && gates.len() < 1 << 29;
        ensure!(fits, "a model of {} nodes is too large to score", gates.len());
        let (mut layout, mut gates) = (Layout::default(), gates.as_slice());
        for tree in trees {
            layout.push(tree, gates, coders.inputs, coders.has_sets);
            gates = &gates[tree.nodes().len()..];
        }
        // Any byte can then index a crown's values, with no check.
        layout.values.extend([0.0; CROWN_SLOTS]);

        let mut stands = Vec::new();
        if !coders.has_sets && coders.inputs <= Stand::MOST_INPUTS {
            let groups = layout.roots.chunks(Stand::TREES).zip(layout.plans.chunks(Stand::TREES));
            stands.extend(groups.map(|(roots, plans)| {
                (Stand::new(&layout.twigs.twigs, roots), plans.iter().any(|plan| plan.is_deep))
            }));
        }
        let plans = || layout.plans.iter();
        let spare_inputs = plans().map(|plan| plan.crown.spare_inputs()).max().unwrap_or(0);
        let twigs: usize = plans().map(|p| p.crown.twigs() + if p.has_tail { 48 } else { 4 }).sum();
        let work_per_row = twigs / 16 + 3 * coders.list.len() + coders.inputs / 8;
        Ok(Self { trees: trees.to_vec(), coders, layout, spare_inputs, stands, work_per_row })
    }

    /// A rough estimate of the time that scoring so many rows takes.
    pub fn work(&self, rows: usize) -> Nanos {
        rows.saturating_mul(self.work_per_row)
    }

    /// How many of a table's rows to take at a time.
    pub fn block_rows(&self, rows: usize) -> usize {
        let vectors = BLOCK_BYTES / self.coders.inputs / MOST_LANES;
        (vectors * MOST_LANES).clamp(MOST_LANES, BLOCK_ROWS).min(rows).max(1)
    }

    pub(super) fn has_stands(&self) -> bool {
        !self.stands.is_empty()
    }

    /// The value in each slot of a tree's crown.
    pub(super) fn crown_values(&self, tree: usize) -> &[f64; CROWN_SLOTS] {
        let values = &self.layout.values[self.layout.roots[tree] as usize * SLOTS..];
        values.first_chunk().expect("the values are padded")
    }

    pub(super) fn leaf_values(&self, tree: usize, slot: u32) -> &[f64] {
        self.trees[tree].nodes()[self.layout.nodes[slot as usize] as usize].values()
    }

    /// The number that callers know the leaf in a slot by.
    pub(super) fn leaf_number(&self, tree: usize, slot: u32) -> i32 {
        self.trees[tree].number(self.layout.nodes[slot as usize] as usize) as i32
    }

    pub(super) fn blank_keys(&self) -> RowKeys {
        smallvec![0; self.coders.inputs.next_multiple_of(16)]
    }

    /// The keys of a row that has a value for every feature.
    pub(super) fn row_keys(&self, row: &[f64]) -> RowKeys {
        let mut keys = self.blank_keys();
        let room = keys.as_mut_slice();
        for coder in &self.coders.list {
            coder.encode_one(coder.reading.apply(row[coder.feature]), room, 1);
        }
        keys
    }

    /// Adds one row's leaves to its margins, tree by tree.
    pub(super) fn add_row_leaves(&self, keys: &[i8], trees: Range<usize>, margins: &mut [f64]) {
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
                match self.layout.plans[number].output {
                    Some(output) => margins[output] += self.layout.values[slot as usize],
                    None => {
                        let values = self.leaf_values(number, slot);
                        margins.iter_mut().zip(values).for_each(|(margin, value)| *margin += value);
                    }
                }
            }
        });
    }

    /// Shows `visit` the slots of one row's leaves, some at a time, with the first one's tree.
    #[inline(always)]
    pub(super) fn find_row_leaves(
        &self,
        keys: &[i8],
        trees: Range<usize>,
        mut visit: impl FnMut(usize, &[u32]),
    ) {
        let (Layout { twigs, roots, .. }, key) = (&self.layout, |_, input: usize| keys[input]);
        let (mut room, mut walks) = ([0; Stand::TREES], Walks::<{ Stand::TREES }>::new());
        vectorized!(simd => for group in trees.start / Stand::TREES..trees.end.div_ceil(Stand::TREES) {
            let first = trees.start.max(group * Stand::TREES);
            let roots = &roots[first..trees.end.min((group + 1) * Stand::TREES)];
            let slots = &mut room[..roots.len()];
            if let Some((stand, is_deep)) = self.stands.get(group) {
                let near = stand.run(simd, keys);
                for ((slot, root), &near) in slots.iter_mut().zip(roots).zip(&near[first % Stand::TREES..]) {
                    *slot = root * SLOTS as u32 + u32::from(near as u8);
                }
                if *is_deep {
                    twigs.walk_on(slots, &mut walks, key);
                }
            } else {
                twigs.walk_from(roots, slots, &mut walks, key);
            }
            visit(first, slots);
        });
    }
}
