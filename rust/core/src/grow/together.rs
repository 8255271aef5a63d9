//! Searching nodes whose rows are spread over several processes.
//!
//! Each process sums its own rows as it would alone. The sums of many nodes are then pooled at
//! once, since waiting for a message costs more than its size does, and all find the same splits.
//! Where a node's pooled sums are kept, only its lighter child's travel.

use super::grower::{Bud, Children, Grower, Knowledge, Open};
use crate::pool::Few;
use crate::split::{Finder, MOST_POOLED, Summary};
use crate::{Result, Share};

/// The most nodes that are split at once. Their histograms are all in memory.
pub const BATCH_NODES: usize = MOST_POOLED / 2;

/// The root, or two siblings.
struct Brood<'a, 'c> {
    /// Each has a summary, but for one whose summary is to be found from `parent`.
    nodes: Few<(Bud<'a, 'c>, Knowledge<'a>)>,
    parent: Option<Summary<'a>>,
}

pub fn open_root<'a, 'c>(
    grower: &Grower<'a, 'c>,
    root: Bud<'a, 'c>,
    share: &Share,
) -> Result<Option<Open<'a>>> {
    let context = grower.context;
    let finders =
        context.threads.map(grower.work(root.rows.count()), context.scopes.iter(), |scope| {
            Finder::for_root(scope, &root.rows, context)
        })?;
    let brood = Brood::new(grower, [(root, finders)], None)?;
    let [root, _] = search(grower, vec![Some(brood)], share)?.remove(0);
    Ok(root)
}

pub fn split_all<'a>(
    grower: &Grower<'a, '_>,
    nodes: Vec<Open<'a>>,
    may_split: bool,
    share: &Share,
) -> Result<Few<Children<'a>>> {
    let (context, work) = (grower.context, nodes.iter().map(|node| grower.work_of_one(node)).sum());
    let broods = context.threads.map(work, nodes.into_iter(), |node| {
        let Some(([left, right], parent)) = grower.divide(node, may_split)? else {
            return Ok(None);
        };
        let split = |finder: Finder<'a>| {
            finder.split([&left.rows, &right.rows], context).map(<(_, _)>::from)
        };
        let work = grower.work(left.rows.count() + right.rows.count());
        let (lefts, rights) =
            context.threads.map(work, parent.finders.into_iter(), split)?.into_iter().unzip();
        Brood::new(grower, [(left, lefts), (right, rights)], parent.pooled).map(Some)
    })?;
    search(grower, broods.into_vec(), share)
}

/// Pools the broods' summaries, and searches them.
fn search<'a, 'c>(
    grower: &Grower<'a, 'c>,
    mut broods: Vec<Option<Brood<'a, 'c>>>,
    share: &Share,
) -> Result<Few<Children<'a>>> {
    let nodes = broods.iter_mut().flatten().flat_map(|brood| &mut brood.nodes);
    let mut summaries: Vec<_> = nodes.filter_map(|(_, known)| known.pooled.as_mut()).collect();
    if !summaries.is_empty() {
        Summary::pool(&mut summaries, share, grower.context)?;
    }
    let work = 20 * summaries.len() * grower.work(0);
    grower.context.threads.map(work, broods.into_iter(), |brood| {
        brood.map_or(Ok([None, None]), |brood| brood.search(grower))
    })
}

impl<'a, 'c> Brood<'a, 'c> {
    fn new<const N: usize>(
        grower: &Grower<'a, 'c>,
        nodes: [(Bud<'a, 'c>, Few<Finder<'a>>); N],
        parent: Option<Summary<'a>>,
    ) -> Result<Self> {
        let heavier = usize::from(nodes[N - 1].0.total.h >= nodes[0].0.total.h);
        let nodes = nodes.into_iter().enumerate().map(|(side, (bud, finders))| {
            let (rows, features) = (bud.rows.count(), &grower.draws.tree_features);
            let summarise = || Summary::new(&finders, rows, features, grower.context);
            let pooled = (parent.is_none() || side != heavier).then(summarise).transpose()?;
            Ok((bud, Knowledge { finders, pooled }))
        });
        Ok(Self { nodes: nodes.collect::<Result<_>>()?, parent })
    }

    fn search(mut self, grower: &Grower<'a, 'c>) -> Result<Children<'a>> {
        let context = grower.context;
        if let (Some(parent), [(_, left), (_, right)]) = (&self.parent, &mut self.nodes[..])
            && let (Some(sent), other) | (other, Some(sent)) = (&mut left.pooled, &mut right.pooled)
        {
            *other = Some(parent.without(sent, context)?);
        }
        let mut children = [None, None];
        for ((bud, mut known), child) in self.nodes.into_iter().zip(&mut children) {
            let search = bud.query().zip(known.pooled.as_ref());
            let best = search.map_or(Ok(None), |(query, sums)| sums.best_split(query, context))?;
            // Nodes that wait in a queue could be too many to keep theirs.
            known.pooled.take_if(|_| context.params.max_leaves.is_some());
            *child = grower.open_or_close(bud, known, best);
        }
        Ok(children)
    }
}
