//! The grower: split every node that has a split worth making.

use std::borrow::Cow;
use std::sync::Mutex;

use super::draft::Draft;
use super::limits::Limits;
use super::queue::grow_in_order;
use super::sampling::Draws;
use super::together::{self, BATCH_NODES};
use crate::data::Rows;
use crate::gradient::Pair;
use crate::pool::{Few, Nanos, lock, unlock};
use crate::random::Key;
use crate::split::{Context, Finder, Query, Split, Summary};
use crate::{Result, Share};

/// Where a node is in the tree.
struct Place {
    id: usize,
    depth: usize,
    key: Key,
    limits: Limits,
}

/// A node that is still to be searched.
pub struct Bud<'a, 'c> {
    place: Place,
    pub rows: Rows<'a>,
    /// For each feature, whether the node may split on it; `None` if it must be a leaf.
    allowed: Option<Cow<'c, [bool]>>,
    /// The sum in the first channel.
    pub total: Pair,
}

impl Bud<'_, '_> {
    pub fn query(&self) -> Option<Query<'_>> {
        let Self { place: Place { key, limits, .. }, rows, allowed, total } = self;
        let (allowed, bounds) = (allowed.as_deref()?, &limits.bounds);
        Some(Query { allowed, rows: rows.count(), total: *total, bounds, key: *key })
    }
}

/// What is known of a node's sums, and so need not be worked out for both its children.
#[derive(Default)]
pub struct Knowledge<'a> {
    /// One for each panel, of the rows here.
    pub finders: Few<Finder<'a>>,
    /// Of the rows in every process.
    pub pooled: Option<Summary<'a>>,
}

/// A node's finders, and the best split that they have found.
#[derive(Default)]
struct Search<'a> {
    known: Knowledge<'a>,
    best: Option<Split>,
}

impl<'a> Extend<(Finder<'a>, Option<Split>)> for Search<'a> {
    fn extend<I: IntoIterator<Item = (Finder<'a>, Option<Split>)>>(&mut self, panels: I) {
        for (finder, best) in panels {
            self.known.finders.push(finder);
            self.best = Split::better(self.best.take(), best);
        }
    }
}

/// A node that has a split worth making.
pub struct Open<'a> {
    place: Place,
    rows: Rows<'a>,
    known: Knowledge<'a>,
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
        self.known.finders.iter_mut().for_each(Finder::release);
    }
}

pub struct Grower<'a, 'c> {
    pub draws: &'c Draws<'c>,
    outputs: usize,
    least_gain: f64,
    pub context: &'c Context<'a>,
    share: &'c Share,
    draft: Mutex<Draft<'a>>,
}

/// Grows a tree from the root's rows.
pub fn grow<'a>(
    (rows, share): (Rows<'a>, &Share),
    draws: &Draws,
    outputs: usize,
    least_gain: f64,
    context: &Context<'a>,
) -> Result<Draft<'a>> {
    let draft = Mutex::new(Draft::new(outputs));
    let grower = Grower { draws, outputs, least_gain, context, share, draft };
    match (grower.open_root(rows)?, context.params.max_leaves) {
        (None, _) => {}
        (Some(root), Some(max_leaves)) => grow_in_order(&grower, root, max_leaves)?,
        (Some(root), None) if share.has_peers() => grower.grow_by_batches(root)?,
        (Some(root), None) => grower.grow_depth_first(root)?,
    }
    Ok(unlock(grower.draft))
}

impl<'a, 'c> Grower<'a, 'c> {
    fn grow_depth_first(&self, root: Open<'a>) -> Result<()> {
        let work = |node: &Open| self.work_below(node);
        self.context.threads.descend(root, work, |node| {
            // The last is split first. Taking the smaller first keeps at most log₂(rows) nodes, and
            // their histograms, waiting.
            let mut children = self.split(node, true)?;
            if let [Some(left), Some(right)] = &children
                && left.rows.count() < right.rows.count()
            {
                children.reverse();
            }
            Ok(children.into_iter().flatten())
        })
    }

    fn grow_by_batches(&self, root: Open<'a>) -> Result<()> {
        let mut waiting = vec![root];
        while !waiting.is_empty() {
            let batch = waiting.split_off(waiting.len().saturating_sub(self.batch_nodes()));
            waiting.extend(self.split_all(batch, true)?.into_iter().flatten().flatten());
        }
        Ok(())
    }

    /// The most nodes that are worth splitting at once.
    pub fn batch_nodes(&self) -> usize {
        match self.context.threads.limit() {
            _ if self.share.has_peers() => BATCH_NODES,
            1 => 1,
            threads => 4 * threads,
        }
    }

    fn open_root(&self, rows: Rows<'a>) -> Result<Option<Open<'a>>> {
        let (context, limits) = (self.context, Limits::for_root(self.outputs));
        let place = Place { id: Draft::ROOT, depth: 0, key: self.draws.root(), limits };
        let allowed = Some(self.draws.node_features(place.depth, place.key));
        let root = Bud { place, rows, allowed, total: context.channels[0].total };
        if self.share.has_peers() {
            return together::open_root(self, root, self.share);
        }
        let panels = context.threads.map(
            2 * self.work(root.rows.count()),
            context.scopes.iter(),
            |scope| self.search(Finder::for_root(scope, &root.rows, context)?, root.query()),
        )?;
        let mut search = Search::default();
        search.extend(panels);
        Ok(self.open_or_close(root, search.known, search.best))
    }

    pub fn work(&self, rows: usize) -> Nanos {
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

    /// Splits some nodes. Their children become leaves unless they `may_split` and can.
    pub fn split_all(&self, nodes: Vec<Open<'a>>, may_split: bool) -> Result<Few<Children<'a>>> {
        if self.share.has_peers() {
            return together::split_all(self, nodes, may_split, self.share);
        }
        let work = nodes.iter().map(|node| self.work_of_one(node)).sum();
        self.context.threads.map(work, nodes.into_iter(), |node| self.split(node, may_split))
    }

    fn split(&self, node: Open<'a>, may_split: bool) -> Result<Children<'a>> {
        let (context, work) = (self.context, self.work_of_one(&node));
        let Some(([left, right], known)) = self.divide(node, may_split)? else {
            return Ok([None, None]);
        };
        let (rows, queries) = ([&left.rows, &right.rows], [left.query(), right.query()]);
        // A panel is searched as soon as it is built, while it is still in the cache.
        let panels = context.threads.map(work, known.finders.into_iter(), |finder| {
            let [left, right] = finder.split(rows, context)?;
            Ok((self.search(left, queries[0])?, self.search(right, queries[1])?))
        })?;
        let (lefts, rights): (Search, Search) = panels.into_iter().unzip();
        Ok([
            self.open_or_close(left, lefts.known, lefts.best),
            self.open_or_close(right, rights.known, rights.best),
        ])
    }

    fn search(
        &self,
        finder: Finder<'a>,
        query: Option<Query>,
    ) -> Result<(Finder<'a>, Option<Split>)> {
        let best = query.map_or(Ok(None), |query| finder.best_split(query, self.context))?;
        Ok((finder, best))
    }

    /// Makes a node's split. Returns its children and its sums, unless both must be leaves.
    pub fn divide(
        &self,
        node: Open<'a>,
        may_split: bool,
    ) -> Result<Option<([Bud<'a, 'c>; 2], Knowledge<'a>)>> {
        let (Open { place, rows, known, split }, context) = (node, self.context);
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
            return Ok(None);
        }
        let rows = rows.split(&context.bins.router(&split.rule), context.threads)?;
        let mut parts = rows.into_iter().zip(allowed).zip(split.sums[0]);
        let buds = places.map(|place| {
            let ((rows, allowed), total) = parts.next().expect("one for each side");
            Bud { place, rows, allowed, total }
        });
        Ok(Some((buds, known)))
    }

    /// Whether a node with these sums in its channels has room for two children.
    fn can_split(&self, place: &Place, mut sums: impl Iterator<Item = Pair>) -> bool {
        let Context { params, regularization, .. } = self.context;
        let weight: f64 = sums.by_ref().take(self.outputs).map(|sum| sum.h).sum();
        params.max_depth.is_none_or(|max_depth| place.depth < max_depth)
            && weight >= 2.0 * regularization.min_child_weight * self.outputs as f64
            && sums.all(|count| count.h >= 2.0 * params.min_samples_leaf as f64)
    }

    fn allowed_features(&self, place: &Place) -> Cow<'c, [bool]> {
        place.limits.narrow(self.draws.node_features(place.depth, place.key), self.context.params)
    }

    /// The node, if it has a split worth making. Otherwise it becomes a leaf.
    pub fn open_or_close(
        &self,
        Bud { place, rows, .. }: Bud<'a, '_>,
        known: Knowledge<'a>,
        best: Option<Split>,
    ) -> Option<Open<'a>> {
        let Some(split) = best.filter(|split| split.gain >= self.least_gain) else {
            lock(&self.draft).close(place.id, rows);
            return None;
        };
        Some(Open { place, rows, known, split })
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
