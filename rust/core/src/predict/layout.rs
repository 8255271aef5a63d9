//! Cutting a tree into twigs, and choosing its crown.

use std::collections::BinaryHeap;

use crate::Tree;
use crate::kernels::crown::Crown;
use crate::kernels::stand::Stand;
use crate::kernels::twigs::{Fork, SLOTS, Twigs};
use crate::model::Kind;

/// A twig that fewer of the rows get to is cheaper to walk than to have in the crown.
const LEAST_CROWN_SHARE: f64 = 0.008;

/// Trees laid out for the kernels. The first slots are doors: slot `i` leads to the root of tree `i`.
pub struct Layout {
    pub twigs: Twigs,
    /// The node in each slot.
    pub nodes: Vec<u32>,
    /// The first value of the leaf in each slot; else −0, which adds nothing to any number.
    pub values: Vec<f64>,
    pub first_slots: Vec<u32>,
    pub plans: Vec<Plan>,
    /// Each with whether any tree goes on below it. `None` if a stand cannot run these trees.
    pub stands: Option<Vec<(Stand, bool)>>,
    inputs: usize,
}

/// How one tree is run on a block.
pub struct Plan {
    pub crown: Crown,
    /// The output that it adds to; `None` if its leaves have a value for each.
    pub output: Option<usize>,
}

/// A node that starts a twig. The greatest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Bud {
    /// The twigs right below the root come first, as a stand needs them to.
    is_below_root: bool,
    /// The bits of the share of the rows that get here.
    share: u64,
    node: usize,
    /// The slot that leads here, counted from the tree's first.
    entry: usize,
}

impl Layout {
    /// An empty layout, for so many trees.
    pub fn new(trees: usize, inputs: usize, outcomes: usize) -> Self {
        let mut twigs = Twigs::new(inputs, outcomes);
        (0..trees.div_ceil(SLOTS)).for_each(|_| twigs.push(None, &[Fork::IDLE; SLOTS]));
        let doors = twigs.slots();
        Self {
            twigs,
            nodes: vec![0; doors],
            values: vec![0.0; doors],
            first_slots: Vec::new(),
            plans: Vec::new(),
            stands: (outcomes == 0 && inputs <= Stand::MOST_INPUTS).then(Vec::new),
            inputs,
        }
    }

    /// Adds a tree, given the fork of each of its nodes.
    pub fn push(&mut self, tree: &Tree, forks: &[Fork]) {
        let first_slot = self.twigs.slots();
        let root = Bud { is_below_root: false, share: 1f64.to_bits(), node: 0, entry: 0 };
        let (mut waiting, mut buds, mut top) = (BinaryHeap::from([root]), Vec::new(), Vec::new());
        while let Some(bud) = waiting.pop() {
            let (twig, landings) = cut_twig(tree, forks, bud.node);
            let entry = if bud.node > 0 { first_slot + bud.entry } else { self.plans.len() };
            self.twigs.push(Some(entry), &twig);
            for (landing, entry) in landings.into_iter().zip(buds.len() * SLOTS..) {
                let node = landing.unwrap_or(0);
                let value = tree.nodes()[node].values().first();
                if landing.is_some() && value.is_none() {
                    let share = (tree.nodes()[node].cover / tree.cover()).abs().min(1.0).to_bits();
                    waiting.push(Bud { is_below_root: bud.node == 0, share, node, entry });
                }
                self.nodes.push(node as u32);
                self.values.push(value.copied().unwrap_or(-0.0));
            }
            buds.push(bud);
            top.extend((top.len() < Crown::MOST_TWIGS).then_some(twig));
        }
        self.add_to_stand(&buds, &top);
        let (crown, output) = (self.crown(&buds, top), (tree.width() == 1).then(|| tree.output()));
        self.first_slots.push(first_slot as u32);
        self.plans.push(Plan { crown, output });
    }

    fn crown(&self, buds: &[Bud], twigs: Vec<[Fork; SLOTS]>) -> Crown {
        let is_busy = |bud: &Bud| f64::from_bits(bud.share) >= LEAST_CROWN_SHARE;
        let busy = buds.iter().rposition(is_busy).map_or(1, |last| last + 1);
        // Having any rows to walk costs as much as a few twigs.
        let size = if buds.len() <= busy + 8 { buds.len() } else { busy };
        let mut crown = Crown::default();
        for (bud, twig) in buds.iter().zip(twigs).take(size) {
            crown.push(bud.entry as u8, twig, self.inputs);
        }
        let slots = crown.twigs() * SLOTS;
        let exits = buds[crown.twigs()..].iter().filter(|bud| bud.entry < slots);
        exits.for_each(|bud| crown.add_exit(bud.entry as u8));
        crown
    }

    /// Pads the lists, so that a whole crown or stand can read them.
    pub fn pad(&mut self) {
        self.values.extend([0.0; Crown::MOST_TWIGS * SLOTS]);
        self.first_slots.extend([0; Stand::TREES]);
    }

    /// The value in each slot that a tree's crown could have, so that any byte can index them.
    pub fn crown_values(&self, tree: usize) -> &[f64; Crown::MOST_TWIGS * SLOTS] {
        self.values[self.first_slots[tree] as usize..].first_chunk().expect("they are padded")
    }

    fn add_to_stand(&mut self, buds: &[Bud], twigs: &[[Fork; SLOTS]]) {
        let (Some(stands), number) = (&mut self.stands, self.plans.len()) else { return };
        stands.resize_with(number / Stand::TREES + 1, || (Stand::new(), false));
        let (stand, goes_on) = &mut stands[number / Stand::TREES];
        let count = 1 + buds.iter().filter(|bud| bud.is_below_root).count();
        for (twig, (bud, forks)) in buds.iter().zip(twigs).take(count).enumerate() {
            stand.set(number % Stand::TREES, twig, bud.entry, forks);
        }
        *goes_on |= count < buds.len();
    }
}

/// The forks of the twig that starts at `top`, and the node in each slot that a row can land in.
fn cut_twig(tree: &Tree, forks: &[Fork], top: usize) -> ([Fork; SLOTS], [Option<usize>; SLOTS]) {
    // A short first twig leaves the many at the bottom full.
    let idle_levels = if top == 0 { (3 - tree.depth() % 3) % 3 } else { 0 };
    let (mut twig, mut nodes) = ([Fork::IDLE; SLOTS], [None; 2 * SLOTS]);
    nodes[(2 << idle_levels) - 1] = Some(top);
    for fork in 1..SLOTS {
        let Some(node) = nodes[fork] else { continue };
        nodes[2 * fork + 1] = Some(node);
        if let Kind::Branch { left, .. } = tree.nodes()[node].kind {
            twig[fork] = forks[node];
            (nodes[2 * fork], nodes[2 * fork + 1]) = (Some(left as usize), Some(left as usize + 1));
        }
    }
    (twig, std::array::from_fn(|slot| nodes[SLOTS + slot]))
}
