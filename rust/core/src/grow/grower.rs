//! The grower: split every node that has a split worth making.

use std::borrow::Cow;
use std::sync::Mutex;

use super::draft::Draft;
use super::limits::Limits;
use super::queue::grow_in_order;
use super::sampling::Draws;
use crate::Result;
use crate::data::Rows;
use crate::gradient::Pair;
use crate::pool::{Few, Nanos, lock, unlock};
use crate::random::Key;
use crate::split::{Context, Finder, Query, Split};

/// Where a node is in the tree.
struct Place {
    id: usize,
    depth: usize,
    key: Key,
    limits: Limits,
}

/// A node's finder for each panel, and the best split that they have found.
#[derive(Default)]
struct Search<'a> {
    finders: Few<Finder<'a>>,
    best: Option<Split>,
}

impl<'a> Extend<(Finder<'a>, Option<Split>)> for Search<'a> {
    fn extend<I: IntoIterator<Item = (Finder<'a>, Option<Split>)>>(&mut self, panels: I) {
        for (finder, best) in panels {
            self.finders.push(finder);
            self.best = Split::better(self.best.take(), best);
        }
    }
}

/// A node that has a split worth making.
pub struct Open<'a> {
    place: Place,
    rows: Rows<'a>,
    finders: Few<Finder<'a>>,
    split: Split,
}

/// Those of a node's two children that are open.
pub type Children<'a> = [Option<Open<'a>>; 2];

impl Open<'_> {
    pub fn id(&self) -> usize {
        self.place.id
    }

    pub fn gain(&self) -> f64 {
        self.split.gain
    }

    /// Saves memory at the cost of time.
    pub fn release(&mut self) {
        self.finders.iter_mut().for_each(Finder::release);
    }
}

pub struct Grower<'a, 'c> {
    draws: &'c Draws<'c>,
    outputs: usize,
    least_gain: f64,
    pub context: &'c Context<'a>,
    draft: Mutex<Draft<'a>>,
}

/// Grows a tree from the root's rows.
pub fn grow<'a>(
    rows: Rows<'a>,
    draws: &Draws,
    outputs: usize,
    least_gain: f64,
    context: &Context<'a>,
) -> Result<Draft<'a>> {
    let grower =
        Grower { draws, outputs, least_gain, context, draft: Mutex::new(Draft::new(outputs)) };
    match (grower.open_root(rows)?, context.params.max_leaves) {
        (None, _) => {}
        (Some(root), Some(max_leaves)) => grow_in_order(&grower, root, max_leaves)?,
        (Some(root), None) => context.threads.descend(
            root,
            |node| grower.work_below(node),
            |node| {
                // The last is split first. Taking the smaller first keeps at most log₂(rows) nodes, and
                // their histograms, waiting.
                let mut children = grower.split(node, true)?;
                if let [Some(left), Some(right)] = &children
                    && left.rows.count() < right.rows.count()
                {
                    children.reverse();
                }
                Ok(children.into_iter().flatten())
            },
        )?,
    }
    Ok(unlock(grower.draft))
}

impl<'a> Grower<'a, '_> {
    fn open_root(&self, rows: Rows<'a>) -> Result<Option<Open<'a>>> {
        let (context, draws) = (self.context, self.draws);
        let place = Place {
            id: Draft::ROOT,
            depth: 0,
            key: draws.root(),
            limits: Limits::for_root(self.outputs),
        };
        let allowed = draws.node_features(place.depth, place.key);
        let (total, bounds) = (context.gradients.total, &place.limits.bounds);
        let query = Query { allowed: &allowed, rows: rows.count(), total, bounds, key: place.key };
        let panels =
            context.threads.map(2 * self.work(rows.count()), context.scopes.iter(), |scope| {
                let finder = Finder::for_root(scope, &rows, context)?;
                finder.best_split(query, context).map(|best| (finder, best))
            })?;
        let mut search = Search::default();
        search.extend(panels);
        Ok(self.open_or_close(place, rows, search))
    }

    fn work(&self, rows: usize) -> Nanos {
        Finder::work(self.context.bins, rows) * self.context.channels.len()
    }

    /// About how long it takes to split a node.
    pub fn work_of_one(&self, node: &Open) -> Nanos {
        self.work(node.rows.count())
    }

    /// About how long it takes to grow all that is below a node.
    fn work_below(&self, node: &Open) -> Nanos {
        let (max_depth, rows) = (self.context.params.max_depth, node.rows.count());
        let levels = max_depth.map_or(usize::MAX, |most| most - node.place.depth - 1).min(20);
        let searches = ((1 << levels) - 1).min(rows / 16);
        levels * self.work(rows) + searches.saturating_sub(levels) * self.work(0)
    }

    /// Splits a node. Its children become leaves unless they `may_split` and can.
    pub fn split(&self, node: Open<'a>, may_split: bool) -> Result<Children<'a>> {
        let (Open { place, rows, finders, split }, context) = (node, self.context);
        let limits = place.limits.for_children(&split.rule, &split.sums, context.params);
        let left_id = lock(&self.draft).split(place.id, &split, &limits);
        let mut sides = 0..;
        let places = limits.map(|limits| {
            let side = sides.next().unwrap_or(0);
            Place {
                id: left_id + side,
                depth: place.depth + 1,
                key: place.key.child(side as u64),
                limits,
            }
        });
        let allowed = [0, 1].map(|side| {
            let sums = split.sums.iter().map(|sums| sums[side]);
            (may_split && self.can_split(&places[side], sums))
                .then(|| self.allowed_features(&places[side]))
        });
        if allowed.iter().all(Option::is_none) {
            lock(&self.draft).close(place.id, rows);
            return Ok([None, None]);
        }
        let rows = rows.split(&context.bins.router(&split.rule), context.threads)?;
        let queries = [0, 1].map(|side| {
            let (rows, total, bounds) =
                (rows[side].count(), split.sums[0][side], &places[side].limits.bounds);
            let key = places[side].key;
            allowed[side].as_deref().map(|allowed| Query { allowed, rows, total, bounds, key })
        });
        let (left_search, right_search) = self.search_children(finders, queries, &rows)?;
        let ([left, right], [left_rows, right_rows]) = (places, rows);
        Ok([
            self.open_or_close(left, left_rows, left_search),
            self.open_or_close(right, right_rows, right_search),
        ])
    }

    /// Whether a node with these sums in its channels has room for two children.
    fn can_split(&self, place: &Place, mut sums: impl Iterator<Item = Pair>) -> bool {
        let Context { params, regularization, .. } = self.context;
        let weight: f64 = sums.by_ref().take(self.outputs).map(|sum| sum.h).sum();
        params.max_depth.is_none_or(|max_depth| place.depth < max_depth)
            && weight >= 2.0 * regularization.min_child_weight * self.outputs as f64
            && sums.all(|count| count.h >= 2.0 * params.min_samples_leaf as f64)
    }

    fn allowed_features(&self, place: &Place) -> Cow<'_, [bool]> {
        place.limits.narrow(self.draws.node_features(place.depth, place.key), self.context.params)
    }

    fn search_children(
        &self,
        finders: Few<Finder<'a>>,
        queries: [Option<Query>; 2],
        rows: &[Rows; 2],
    ) -> Result<(Search<'a>, Search<'a>)> {
        let context = self.context;
        let search = |finder: Finder<'a>, side: usize| -> Result<_> {
            let best = queries[side].map_or(Ok(None), |query| finder.best_split(query, context))?;
            Ok((finder, best))
        };
        let work = self.work(rows[0].count() + rows[1].count());
        // A panel is searched as soon as it is built, while it is still in the cache.
        let panels = context.threads.map(work, finders.into_iter(), |finder| {
            let [left, right] = finder.split(rows, context)?;
            Ok((search(left, 0)?, search(right, 1)?))
        })?;
        Ok(panels.into_iter().unzip())
    }

    /// The node, if it has a split worth making. Otherwise it becomes a leaf.
    fn open_or_close(&self, place: Place, rows: Rows<'a>, search: Search<'a>) -> Option<Open<'a>> {
        let Some(split) = search.best.filter(|split| split.gain >= self.least_gain) else {
            lock(&self.draft).close(place.id, rows);
            return None;
        };
        Some(Open { place, rows, finders: search.finders, split })
    }

    /// Makes a leaf of a node that could have been split.
    pub fn close(&self, node: Open<'a>) {
        lock(&self.draft).close(node.place.id, node.rows);
    }

    /// Makes a leaf of a node whose children are leaves.
    pub fn undo(&self, id: usize) {
        lock(&self.draft).undo(id);
    }
}
