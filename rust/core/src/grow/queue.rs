//! Growing to a limited number of leaves, where the order of splits decides which are made.
//!
//! To keep threads busy, the next few nodes are split together, ahead of their turn. A split counts
//! only once its turn has come, and is undone if that never does. So threads do not show in the tree.

use std::collections::{BTreeMap, BTreeSet};

use super::grower::{Children, Grower, Open};
use crate::Result;
use crate::data::order_key;
use crate::params::GrowPolicy;
use crate::split::Finder;

/// Waiting nodes keep their histograms up to about this much memory, the likeliest first.
const MOST_HISTOGRAM_BYTES: usize = 128 << 20;

/// The least goes first: by falling gain if that is the policy, and then by age.
type Turn = (i64, usize);

#[expect(clippy::large_enum_variant, reason = "a box would cost an allocation for each node")]
enum Waiting<'a> {
    Open(Open<'a>),
    Split(usize, Children<'a>),
}

impl Waiting<'_> {
    fn release(&mut self) {
        match self {
            Self::Open(node) => node.release(),
            Self::Split(_, children) => children.iter_mut().flatten().for_each(Open::release),
        }
    }
}

pub fn grow_in_order<'a>(grower: &Grower<'a, '_>, root: Open<'a>, max_leaves: usize) -> Result<()> {
    let context = grower.context;
    let holders =
        MOST_HISTOGRAM_BYTES / (Finder::bytes(context.bins) * context.channels.len()).max(1 << 18);
    let mut queue = BTreeMap::from([((0, 0), Waiting::Open(root))]);
    let (mut splits_left, mut ages, mut holding) = (max_leaves - 1, 1.., BTreeSet::new());
    while splits_left > 0
        && let Some(first) = queue.first_entry()
    {
        if let Waiting::Open(_) = first.get() {
            holding.extend(split_ahead(grower, &mut queue, splits_left)?);
        }
        let Some((turn, Waiting::Split(_, children))) = queue.pop_first() else { continue };
        holding.remove(&turn);
        splits_left -= 1;
        for (child, age) in children.into_iter().flatten().zip(&mut ages) {
            let is_by_gain = context.params.grow_policy == GrowPolicy::Lossguide;
            let turn = (if is_by_gain { order_key(-child.gain()) } else { 0 }, age);
            queue.insert(turn, Waiting::Open(child));
            holding.insert(turn);
        }
        while queue.len() > splits_left
            && let Some((_, last)) = queue.pop_last()
        {
            give_up(grower, last);
        }
        while holding.len() > holders
            && let Some(turn) = holding.pop_last()
        {
            queue.entry(turn).and_modify(Waiting::release);
        }
    }
    queue.into_values().for_each(|waiting| give_up(grower, waiting));
    Ok(())
}

/// Returns the turns of the nodes that it has split.
fn split_ahead<'a>(
    grower: &Grower<'a, '_>,
    queue: &mut BTreeMap<Turn, Waiting<'a>>,
    splits_left: usize,
) -> Result<Vec<Turn>> {
    let reach = (splits_left / 4).clamp(1, grower.batch_nodes());
    let is_open =
        |(&turn, waiting): (&Turn, &Waiting)| matches!(waiting, Waiting::Open(_)).then_some(turn);
    let turns: Vec<_> = queue.iter().take(reach).filter_map(is_open).collect();
    let take =
        |turn| if let Some(Waiting::Open(node)) = queue.remove(turn) { Some(node) } else { None };
    let nodes: Vec<_> = turns.iter().filter_map(take).collect();
    let ids: Vec<_> = nodes.iter().map(Open::id).collect();
    // The last split's children will be leaves, and need no search.
    let families = ids.into_iter().zip(grower.split_all(nodes, splits_left > 1)?);
    queue.extend(
        turns.iter().copied().zip(families.map(|(id, children)| Waiting::Split(id, children))),
    );
    Ok(turns)
}

fn give_up<'a>(grower: &Grower<'a, '_>, waiting: Waiting<'a>) {
    match waiting {
        Waiting::Open(node) => grower.close(node),
        Waiting::Split(id, children) => {
            children.into_iter().flatten().for_each(|child| grower.close(child));
            grower.undo(id);
        }
    }
}
