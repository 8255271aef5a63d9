//! Cutting a tree into twigs, and choosing its crown.

use std::collections::BinaryHeap;

use crate::Tree;
use crate::kernels::crown::Crown;
use crate::kernels::twigs::{Fork, KeySet, SLOTS, Twig, Twigs};
use crate::model::Kind;

/// Walking a row through a twig costs about as much as this many twigs of a crown do…
const CROWN_TWIGS_PER_STEP: f64 = 32.0;
/// …and having any rows to walk, as much as this many.
const CROWN_TWIGS_PER_WALK: f64 = 12.0;

/// What a branch's rule comes to: a fork, and more keys that go right.
pub type Gate = (Fork, KeySet);

/// Trees laid out for the kernels.
#[derive(Default)]
pub struct Layout {
    pub twigs: Twigs,
    /// The node in each slot.
    pub nodes: Vec<u32>,
    /// The first value of the leaf in each slot.
    pub values: Vec<f64>,
    /// Each tree's first twig.
    pub roots: Vec<u32>,
    pub plans: Vec<Plan>,
}

/// How one tree is run.
pub struct Plan {
    pub crown: Crown,
    /// Whether some twigs are not in the crown.
    pub has_tail: bool,
    /// Whether some paths have more than two twigs.
    pub is_deep: bool,
    /// The output that it adds to; `None` if its leaves have a value for each.
    pub output: Option<usize>,
}

/// A branch that is waiting to start a twig. The greatest goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Bud {
    /// The twigs right below the root come first, as a stand needs them to.
    is_below_root: bool,
    /// The bits of the share of the rows that get here.
    share: u64,
    node: usize,
    slot: usize,
}

impl Layout {
    /// Adds a tree, given the gate of each of its nodes. There are `inputs` in all.
    pub fn push(&mut self, tree: &Tree, gates: &[Gate], inputs: usize, has_sets: bool) {
        let root = self.twigs.twigs.len();
        // A short first twig leaves the many at the bottom full.
        let idle_levels = (3 - tree.depth() % 3) % 3;
        let mut buds = BinaryHeap::new();
        let mut cut = vec![(0, 1.0, self.add_twig(tree, gates, 0, idle_levels, &mut buds))];
        let mut is_deep = false;
        while let Some(Bud { is_below_root, share, node, slot }) = buds.pop() {
            is_deep |= !is_below_root;
            self.twigs.twigs[slot / SLOTS].next[slot % SLOTS] = self.twigs.twigs.len() as u32;
            let sets = self.add_twig(tree, gates, node, 0, &mut buds);
            cut.push((slot - root * SLOTS, f64::from_bits(share), sets));
        }

        let mut crown = Crown::default();
        let size = crown_size(&cut.iter().map(|&(_, share, _)| share).collect::<Vec<_>>());
        for ((entry, _, sets), twig) in cut.iter().zip(&self.twigs.twigs[root..]).take(size) {
            crown.push(*entry as u8, &twig.forks, sets, inputs);
        }
        self.roots.push(root as u32);
        let output = (tree.width() == 1).then(|| tree.output());
        self.plans.push(Plan { crown, has_tail: size < cut.len(), is_deep, output });
        if has_sets {
            self.twigs.sets.extend(cut.into_iter().map(|(.., sets)| sets));
        }
    }

    /// Adds the twig that starts at `top`, and returns its sets.
    fn add_twig(
        &mut self,
        tree: &Tree,
        gates: &[Gate],
        top: usize,
        idle_levels: usize,
        buds: &mut BinaryHeap<Bud>,
    ) -> [KeySet; SLOTS] {
        let (mut forks, mut sets) = ([Fork::IDLE; SLOTS], [KeySet::default(); SLOTS]);
        // The node at each fork, and then in each slot, if any row can get there.
        let mut places = [None; 2 * SLOTS];
        places[1 << idle_levels] = Some(top);
        for fork in 1..SLOTS {
            let Some(node) = places[fork] else { continue };
            places[2 * fork] = Some(node);
            if let Kind::Branch { left, .. } = tree.nodes()[node].kind {
                (forks[fork], sets[fork]) = gates[node];
                places[2 * fork..][..2].copy_from_slice(&[left, left + 1].map(|n| Some(n as usize)));
            }
        }
        for &place in &places[SLOTS..] {
            let (slot, mut value) = (self.nodes.len(), 0.0);
            match place.map(|node| (node, &tree.nodes()[node].kind)) {
                Some((_, Kind::Leaf { values })) => value = values[0],
                Some((node, Kind::Branch { .. })) => {
                    let share = (tree.nodes()[node].cover / tree.cover()).abs().min(1.0).to_bits();
                    buds.push(Bud { is_below_root: top == 0, share, node, slot });
                }
                None => {}
            }
            self.nodes.push(place.unwrap_or(0) as u32);
            self.values.push(value);
        }
        self.twigs.twigs.push(Twig { forks, next: [0; SLOTS] });
        sets
    }
}

/// How many twigs, which get these shares of the rows, make the cheapest crown.
fn crown_size(shares: &[f64]) -> usize {
    let mut tail: f64 = shares.iter().sum();
    let costs = shares.iter().zip(1..=Crown::MOST_TWIGS).map(|(share, size)| {
        tail -= share;
        let walks = CROWN_TWIGS_PER_WALK + CROWN_TWIGS_PER_STEP * tail;
        (size as f64 + if size < shares.len() { walks } else { 0.0 }, size)
    });
    costs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(1, |(_, size)| size)
}
