//! The grower: split every node that has a split worth making.

use std::borrow::Cow;
use std::sync::Mutex;

use super::draft::Draft;
use super::sampling::Draws;
use crate::Result;
use crate::data::Rows;
use crate::gradient::Pair;
use crate::pool::{Few, Nanos, lock, unlock};
use crate::random::Key;
use crate::split::{Context, Finder, Query, Split};

/// Where a node is in the tree.
#[derive(Clone, Copy)]
struct Place {
    id: usize,
    depth: usize,
    key: Key,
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

/// A node that is going to be split.
struct Open<'a> {
    place: Place,
    rows: Rows<'a>,
    finders: Few<Finder<'a>>,
    split: Split,
}

struct Grower<'a, 'c> {
    draws: &'c Draws<'c>,
    max_depth: Option<usize>,
    least_gain: f64,
    context: &'c Context<'a>,
    draft: Mutex<Draft<'a>>,
}

/// Grows a tree from the root's rows.
pub fn grow<'a>(
    rows: Rows<'a>,
    draws: &Draws,
    max_depth: Option<usize>,
    least_gain: f64,
    context: &Context<'a>,
) -> Result<Draft<'a>> {
    let grower = Grower { draws, max_depth, least_gain, context, draft: Mutex::new(Draft::new()) };
    if let Some(root) = grower.open_root(rows)? {
        context.threads.descend(root, |node| grower.work(node), |node| grower.split(node))?;
    }
    Ok(unlock(grower.draft))
}

impl<'a> Grower<'a, '_> {
    fn open_root(&self, rows: Rows<'a>) -> Result<Option<Open<'a>>> {
        let (context, draws) = (self.context, self.draws);
        let place = Place { id: Draft::ROOT, depth: 0, key: draws.root() };
        let allowed = draws.node_features(place.depth, place.key);
        let query = Query { allowed: &allowed, rows: rows.count() };
        context.flags.set(&rows, true);
        let work = 2 * Finder::work(context.bins, rows.count());
        let panels = context.threads.map(work, context.scopes.iter(), |scope| {
            let finder = Finder::for_root(scope, &rows, context)?;
            finder.best_split(query, context).map(|best| (finder, best))
        })?;
        let mut search = Search::default();
        search.extend(panels);
        Ok(self.open_or_close(place, rows, search))
    }

    /// About how long it takes to grow all that is below a node.
    fn work(&self, node: &Open) -> Nanos {
        let (bins, rows) = (self.context.bins, node.rows.count());
        let levels = self.max_depth.map_or(usize::MAX, |most| most - node.place.depth - 1).min(20);
        let searches = ((1 << levels) - 1).min(rows / 16);
        levels * Finder::work(bins, rows) + searches.saturating_sub(levels) * Finder::work(bins, 0)
    }

    /// Splits a node, and returns those of its children that will be split in turn.
    fn split(&self, node: Open<'a>) -> Result<impl Iterator<Item = Open<'a>> + use<'a>> {
        let Open { place, rows, finders, split } = node;
        let left_id = lock(&self.draft).split(place.id, &split);
        let places = [0, 1].map(|side| Place {
            id: left_id + side,
            depth: place.depth + 1,
            key: place.key.child(side as u64),
        });
        let allowed = [0, 1].map(|side| self.allowed_features(places[side], split.sums[side]));
        if allowed.iter().all(Option::is_none) {
            lock(&self.draft).close(place.id, rows);
            return Ok([None, None].into_iter().flatten());
        }
        let rows = rows.split(&self.context.bins.router(&split.rule), self.context.threads)?;
        self.context.flags.set(&rows[0], true);
        self.context.flags.set(&rows[1], false);
        let (left_search, right_search) = self.search_children(finders, &allowed, &rows)?;

        let is_left_smaller = rows[0].count() < rows[1].count();
        let [left_rows, right_rows] = rows;
        let left = self.open_or_close(places[0], left_rows, left_search);
        let right = self.open_or_close(places[1], right_rows, right_search);
        // The last is split first. Taking the smaller first keeps at most log₂(rows) nodes, and
        // their histograms, waiting.
        Ok(if is_left_smaller { [right, left] } else { [left, right] }.into_iter().flatten())
    }

    /// The features that a node may split on; `None` if it must be a leaf.
    fn allowed_features(&self, place: Place, sum: Pair) -> Option<Cow<'_, [bool]>> {
        let can_split = self.max_depth.is_none_or(|max_depth| place.depth < max_depth)
            && self.context.regularization.can_split(sum);
        can_split.then(|| self.draws.node_features(place.depth, place.key))
    }

    fn search_children(
        &self,
        finders: Few<Finder<'a>>,
        allowed: &[Option<Cow<[bool]>>; 2],
        rows: &[Rows; 2],
    ) -> Result<(Search<'a>, Search<'a>)> {
        let (context, counts) = (self.context, rows.each_ref().map(Rows::count));
        let search = |finder: Finder<'a>, side: usize| -> Result<_> {
            let query =
                allowed[side].as_deref().map(|allowed| Query { allowed, rows: counts[side] });
            let best = query.map_or(Ok(None), |query| finder.best_split(query, context))?;
            Ok((finder, best))
        };
        let work = Finder::work(context.bins, counts[0] + counts[1]);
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
}
