//! Finding a node's best split.
//!
//! A finder's job is to sum the node's gradients by the values of each feature. There is one for
//! each kind of panel. `candidates` turns those sums into the children of possible splits, `gain`
//! rates them, and `search` picks the best.

mod candidates;
mod categories;
mod exact;
mod gain;
mod histogram;
mod search;
mod spares;
mod sparse;

use std::cmp::Reverse;

pub use exact::Flags;
use exact::SortedRows;
pub use gain::Regularization;
use histogram::{Histogram, Layout};
pub use search::Query;
pub use spares::Spares;
use sparse::SparseHistogram;

use crate::data::{Bins, Panel, Rows, SortedColumn, SparsePanel};
use crate::gradient::{Pair, Rounded};
use crate::model::Rule;
use crate::pool::Nanos;
use crate::{Params, Result, Threads};

/// A way to split a node.
#[derive(Clone, Debug)]
pub struct Split {
    pub rule: Rule,
    /// What splits of one node are compared by. It rises with the gain.
    merit: f64,
    pub gain: f64,
    /// The sums in the left and the right child.
    pub sums: [Pair; 2],
}

impl Split {
    /// The split that gains more; on a tie, the one on the lower feature.
    pub fn better(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let rank = |split: &Self| (split.merit, Reverse(split.rule.feature));
        if a.as_ref().map(rank) >= b.as_ref().map(rank) { a } else { b }
    }
}

/// What the finders need throughout one tree.
pub struct Context<'a> {
    pub bins: &'a Bins,
    pub params: &'a Params,
    pub scopes: &'a [Scope<'a>],
    pub gradients: &'a Rounded<'a>,
    pub regularization: Regularization,
    /// Set for the rows of the root, and then for those of each left child.
    pub flags: &'a Flags,
    pub spares: &'a Spares,
    pub threads: &'a Threads,
}

/// The part of a panel that one tree searches.
pub enum Scope<'a> {
    Bytes(Layout<'a>),
    Sparse(&'a SparsePanel),
    Sorted(&'a SortedColumn),
}

impl<'a> Scope<'a> {
    /// A scope for each panel that has a feature which is `drawn`.
    pub fn all(bins: &'a Bins, drawn: &[bool]) -> Vec<Self> {
        let scopes = bins.panels.iter().filter_map(|panel| match panel {
            Panel::Bytes(panel) => Layout::new(panel, drawn).map(Self::Bytes),
            Panel::Sparse(panel) => {
                panel.columns.iter().any(|c| drawn[c.feature]).then_some(Self::Sparse(panel))
            }
            Panel::Sorted(column) => drawn[column.feature].then_some(Self::Sorted(column)),
        });
        scopes.collect()
    }
}

/// What one node keeps about one panel of features in order to search it.
pub enum Finder<'a> {
    Histogram(Histogram<'a>),
    Sparse(SparseHistogram<'a>),
    Exact(SortedRows<'a>),
}

impl<'a> Finder<'a> {
    pub fn for_root(scope: &'a Scope<'a>, rows: &Rows, context: &Context<'a>) -> Result<Self> {
        Ok(match scope {
            Scope::Bytes(layout) => Self::Histogram(Histogram::new(layout, rows, context)?),
            Scope::Sparse(panel) => Self::Sparse(SparseHistogram::for_root(panel, rows, context)?),
            Scope::Sorted(column) => {
                Self::Exact(SortedRows::for_root(column, rows.count(), context.flags)?)
            }
        })
    }

    /// Turns a node's finder into its children's.
    pub fn split(self, rows: &[Rows; 2], context: &Context<'a>) -> Result<[Self; 2]> {
        Ok(match self {
            Self::Histogram(parent) => {
                let layout = parent.layout();
                let build = |rows: &Rows| Histogram::new(layout, rows, context);
                let subtract = |parent: &mut Histogram<'a>, child: &Histogram<'a>| {
                    parent.subtract(child);
                    Ok(true)
                };
                by_subtraction(parent, rows, context, build, subtract)?.map(Self::Histogram)
            }
            Self::Sparse(parent) => {
                let panel = parent.panel();
                let build = |rows: &Rows| SparseHistogram::new(panel, rows, context);
                let subtract = |parent: &mut SparseHistogram<'a>, child: &SparseHistogram<'a>| {
                    parent.subtract(child, context)
                };
                by_subtraction(parent, rows, context, build, subtract)?.map(Self::Sparse)
            }
            Self::Exact(sorted) => sorted.split(context.flags)?.map(Self::Exact),
        })
    }

    /// The best split that the query allows, if any has a gain.
    pub fn best_split(&self, query: Query, context: &Context) -> Result<Option<Split>> {
        match self {
            Self::Histogram(histogram) => histogram.best_split(query, context),
            Self::Sparse(histogram) => histogram.best_split(query, context),
            Self::Exact(sorted) => sorted.best_split(query, context),
        }
    }

    /// About how long it takes to make and search the finders of a node with so many rows.
    pub fn work(bins: &Bins, rows: usize) -> Nanos {
        let panels = bins.panels.iter().map(|panel| match panel {
            Panel::Bytes(panel) => panel.columns.len() * (rows / 4 + 400),
            Panel::Sparse(panel) => 2 * (rows + panel.entries_in(rows)),
            Panel::Sorted(_) => 8 * rows,
        });
        panels.sum()
    }
}

/// Builds the smaller child's histogram, and gets the larger's from the parent's if it can.
fn by_subtraction<H>(
    mut parent: H,
    rows: &[Rows; 2],
    context: &Context,
    build: impl Fn(&Rows) -> Result<H>,
    subtract: impl Fn(&mut H, &H) -> Result<bool>,
) -> Result<[H; 2]> {
    let smaller = usize::from(rows[1].count() < rows[0].count());
    let built = build(&rows[smaller])?;
    // The sum of several limbs is rounded, so it cannot be subtracted from.
    if context.gradients.limbs.len() > 1 || !subtract(&mut parent, &built)? {
        parent = build(&rows[1 - smaller])?;
    }
    Ok(if smaller == 0 { [built, parent] } else { [parent, built] })
}
