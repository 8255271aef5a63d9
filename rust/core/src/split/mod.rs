//! Finding a node's best split.
//!
//! A finder's job is to sum the node's gradients by the values of each feature. There is one for
//! each kind of panel. `candidates` turns those sums into the children of possible splits, `gain`
//! rates them, and `search` picks the best.

mod candidates;
mod categories;
mod exact;
mod gain;
mod general;
mod histogram;
mod layout;
mod listed_sums;
mod occupied;
mod search;
mod spares;
mod sparse;
mod stretches;
mod summary;

use std::cmp::Reverse;

use candidates::Sums;
use exact::SortedRows;
pub use gain::{Bounds, Regularization};
use histogram::Histogram;
use layout::Layout;
pub use search::Query;
use search::{Source, best_split};
use smallvec::SmallVec;
pub use spares::Spares;
use sparse::SparseHistogram;
pub use summary::{MOST_POOLED, Summary};

use crate::data::{Bins, Panel, Rows, SortedColumn, SparsePanel};
use crate::gradient::{Limb, Pair, Rounded};
use crate::model::{Rule, Test};
use crate::pool::Nanos;
use crate::{Params, Result, Threads};

/// One for each output of a tree, and perhaps one more for the count of rows.
pub type Channels<T> = SmallVec<[T; 1]>;

/// A way to split a node.
#[derive(Clone, Debug)]
pub struct Split {
    pub rule: Rule,
    /// What splits of one node are compared by. It rises with the gain.
    merit: f64,
    pub gain: f64,
    /// The sums in the left and the right child.
    pub sums: Channels<[Pair; 2]>,
}

impl Split {
    fn new(
        feature: usize,
        test: Test,
        missing_left: Option<bool>,
        (merit, gain): (f64, f64),
        sums: Channels<[Pair; 2]>,
        outputs: usize,
    ) -> Self {
        let weight = |side: usize| sums[..outputs].iter().map(|sums| sums[side].h).sum::<f64>();
        // With none to learn from, missing values follow the heavier child.
        let missing_left = missing_left.unwrap_or_else(|| weight(0) >= weight(1));
        Self { rule: Rule { feature: feature as u32, test, missing_left }, merit, gain, sums }
    }

    /// The split that gains more; on a tie, the one on the lower feature.
    pub fn better(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let rank = |split: &Self| (split.merit, Reverse(split.rule.feature));
        if a.as_ref().map(rank) >= b.as_ref().map(rank) { a } else { b }
    }
}

/// What the finders need throughout one tree.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub bins: &'a Bins,
    pub params: &'a Params,
    pub scopes: &'a [Scope<'a>],
    pub channels: &'a [Rounded<'a>],
    pub regularization: Regularization,
    pub spares: &'a Spares,
    pub threads: &'a Threads,
}

impl<'a> Context<'a> {
    /// Those of every channel. Nearly always a channel has just one.
    fn limbs(&self) -> impl Iterator<Item = &'a Limb<'a>> + use<'a> {
        self.channels.iter().flat_map(|channel| &channel.limbs)
    }

    /// Whether any channel has more than one.
    fn has_finer_limbs(&self) -> bool {
        self.channels.iter().any(|channel| channel.limbs.len() > 1)
    }

    /// Whether there is one channel, and w = −G/(H + λ).
    fn is_plain(&self) -> bool {
        self.channels.len() == 1
            && self.regularization.is_plain()
            && self.params.monotone_constraints.is_empty()
    }
}

/// The part of a panel that one tree searches.
pub enum Scope<'a> {
    Bytes(Layout<'a>),
    Sparse(&'a SparsePanel),
    Sorted(Vec<&'a SortedColumn>),
}

impl<'a> Scope<'a> {
    /// Scopes that hold every feature which is `drawn`.
    pub fn all(
        bins: &'a Bins,
        drawn: &[bool],
        spares: &'a Spares,
        threads: &Threads,
    ) -> Result<Vec<Self>> {
        let scopes = bins.panels.iter().filter_map(|panel| match panel {
            Panel::Bytes(_) => None,
            Panel::Sparse(panel) => {
                panel.columns.iter().any(|c| drawn[c.feature]).then_some(Self::Sparse(panel))
            }
            Panel::Sorted(columns) => {
                let columns: Vec<_> =
                    columns.iter().filter(|column| drawn[column.feature]).collect();
                (!columns.is_empty()).then_some(Self::Sorted(columns))
            }
        });
        let layouts = Layout::all(bins, drawn, spares, threads)?;
        Ok(scopes.chain(layouts.into_iter().map(Self::Bytes)).collect())
    }
}

/// What one node keeps about one panel of features in order to search it.
///
/// There is a histogram for each limb of each channel.
pub enum Finder<'a> {
    Histogram(&'a Layout<'a>, Channels<Histogram<'a>>),
    Sparse(&'a SparsePanel, Channels<SparseHistogram<'a>>),
    Exact(SortedRows<'a>),
}

impl<'a> Finder<'a> {
    pub fn for_root(scope: &'a Scope<'a>, rows: &Rows, context: &Context<'a>) -> Result<Self> {
        Ok(match scope {
            Scope::Bytes(layout) => {
                let all = context.limbs().map(|limb| Histogram::new(layout, rows, limb, context));
                Self::Histogram(layout, all.collect::<Result<_>>()?)
            }
            Scope::Sparse(panel) => {
                Self::Sparse(panel, SparseHistogram::for_root(panel, rows, context)?)
            }
            Scope::Sorted(columns) => Self::Exact(SortedRows::for_root(columns, rows, context)?),
        })
    }

    /// Turns a node's finder into its children's.
    pub fn split(self, rows: [&Rows; 2], context: &Context<'a>) -> Result<[Self; 2]> {
        Ok(match self {
            Self::Histogram(layout, parents) => {
                let build = |rows: &Rows, limb: &Limb| Histogram::new(layout, rows, limb, context);
                let subtract = |parent: &mut Histogram<'a>, child: &Histogram<'a>| {
                    parent.subtract(child);
                    Ok(true)
                };
                by_subtraction(parents, rows, context, build, subtract)?
                    .map(|all| Self::Histogram(layout, all))
            }
            Self::Sparse(panel, parents) => {
                let build =
                    |rows: &Rows, limb: &Limb| SparseHistogram::new(panel, rows, limb, context);
                let subtract = |parent: &mut SparseHistogram<'a>, child: &SparseHistogram<'a>| {
                    parent.subtract(child, context)
                };
                by_subtraction(parents, rows, context, build, subtract)?
                    .map(|all| Self::Sparse(panel, all))
            }
            Self::Exact(sorted) => sorted.split(rows, context)?.map(Self::Exact),
        })
    }

    /// Gives up any histograms, so that both children's will be built from their rows.
    pub fn release(&mut self) {
        match self {
            Self::Histogram(_, limbs) => limbs.clear(),
            Self::Sparse(_, limbs) => limbs.clear(),
            Self::Exact(_) => {}
        }
    }

    /// The best split that the query allows, if any has a gain.
    pub fn best_split(&self, query: Query, context: &Context) -> Result<Option<Split>> {
        match self {
            Self::Exact(sorted) => stretches::best_split(sorted, query, context),
            _ if context.has_finer_limbs() => {
                Summary::new(std::slice::from_ref(self), query.rows, query.allowed, context)?
                    .best_split(query, context)
            }
            Self::Histogram(_, channels) => best_split(channels, query, context),
            Self::Sparse(_, channels) => best_split(channels, query, context),
        }
    }

    /// Shows `visit` the sums in one limb of each feature that is `allowed`.
    fn for_each_feature(
        &self,
        limb: usize,
        allowed: &[bool],
        visit: impl FnMut(usize, Sums) -> Result<()>,
    ) -> Result<()> {
        fn walk(
            source: &impl Source,
            allowed: &[bool],
            mut visit: impl FnMut(usize, Sums) -> Result<()>,
        ) -> Result<()> {
            let (mut features, mut buffer) =
                (source.features().filter(|&(feature, _)| allowed[feature]), Vec::new());
            features
                .try_for_each(|(feature, place)| visit(feature, source.sums(place, &mut buffer)))
        }
        match self {
            Self::Histogram(_, limbs) => walk(&limbs[limb], allowed, visit),
            Self::Sparse(_, limbs) => walk(&limbs[limb], allowed, visit),
            Self::Exact(_) => unreachable!("sorted rows are never summarised"),
        }
    }

    fn total(&self, limb: usize) -> Pair {
        match self {
            Self::Histogram(_, limbs) => limbs[limb].total(),
            Self::Sparse(_, limbs) => limbs[limb].total(),
            Self::Exact(_) => unreachable!("sorted rows are never summarised"),
        }
    }

    /// The most that a node's histograms take in one channel.
    pub fn bytes(bins: &Bins) -> usize {
        let cells = bins.panels.iter().map(|panel| match panel {
            Panel::Bytes(panel) => 256 * panel.columns.len(),
            Panel::Sparse(panel) => 2 * panel.numbering.cell_count(),
            Panel::Sorted(_) => 0,
        });
        cells.sum::<usize>() * size_of::<Pair>()
    }

    /// About how long it takes to make and search the finders of a node with so many rows.
    pub fn work(bins: &Bins, rows: usize) -> Nanos {
        let panels = bins.panels.iter().map(|panel| match panel {
            Panel::Bytes(panel) => panel.columns.len() * (rows / 4 + 400),
            Panel::Sparse(panel) => 2 * (rows + panel.entries_in(rows)),
            Panel::Sorted(columns) => columns.len() * (2 * rows + 100),
        });
        panels.sum()
    }
}

/// Builds the smaller child's histograms, and gets the larger's from the parent's where it can.
#[inline(always)]
fn by_subtraction<H>(
    parents: Channels<H>,
    rows: [&Rows; 2],
    context: &Context,
    build: impl Fn(&Rows, &Limb) -> Result<H>,
    subtract: impl Fn(&mut H, &H) -> Result<bool>,
) -> Result<[Channels<H>; 2]> {
    let smaller = usize::from(rows[1].count() < rows[0].count());
    let (mut children, mut parents) = ([Channels::new(), Channels::new()], parents.into_iter());
    for limb in context.limbs() {
        let (built, mut larger) = (build(rows[smaller], limb)?, parents.next());
        if let Some(parent) = &mut larger
            && !subtract(parent, &built)?
        {
            larger = None;
        }
        children[1 - smaller].push(larger.map_or_else(|| build(rows[1 - smaller], limb), Ok)?);
        children[smaller].push(built);
    }
    Ok(children)
}
