//! Finding a node's best split.
//!
//! A finder's job is to give, for each feature, the running sums of the node's gradients by
//! ascending value. `threshold` then picks the best threshold among them.

mod exact;
mod gain;
mod histogram;
mod spares;
mod threshold;

use exact::SortedRows;
pub use gain::Regularization;
use histogram::{Histogram, Layout};
pub use spares::Spares;

use crate::data::{Bins, Panel, Router, Rows, SortedColumn};
use crate::gradient::{Pair, Rounded};
use crate::model::Rule;
use crate::pool::Nanos;
use crate::{Result, Threads};

/// A way to split a node.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    pub rule: Rule,
    pub gain: f64,
    /// The sums in the left and the right child.
    pub sums: [Pair; 2],
}

impl Split {
    /// The split with the greater gain; on a tie, the earlier.
    pub fn better(earlier: Option<Self>, later: Option<Self>) -> Option<Self> {
        match (earlier, later) {
            (Some(a), Some(b)) if b.gain > a.gain => later,
            _ => earlier.or(later),
        }
    }
}

/// What the finders need throughout one tree.
pub struct Context<'a> {
    pub bins: &'a Bins,
    pub scopes: &'a [Scope<'a>],
    pub gradients: &'a Rounded<'a>,
    pub regularization: Regularization,
    pub spares: &'a Spares,
    pub threads: &'a Threads,
}

/// The part of a panel that one tree searches.
pub enum Scope<'a> {
    Bytes(Layout<'a>),
    Sorted(&'a SortedColumn),
}

impl<'a> Scope<'a> {
    /// A scope for each panel that has a feature which is `drawn`.
    pub fn all(bins: &'a Bins, drawn: &[bool]) -> Vec<Self> {
        let scopes = bins.panels.iter().filter_map(|panel| match panel {
            Panel::Bytes(panel) => Layout::new(panel, &bins.cuts, drawn).map(Self::Bytes),
            Panel::Sorted(column) => drawn[column.feature].then_some(Self::Sorted(column)),
        });
        scopes.collect()
    }
}

/// What one node keeps about one panel of features in order to search it.
pub enum Finder<'a> {
    Histogram(Histogram<'a>),
    Exact(SortedRows<'a>),
}

impl<'a> Finder<'a> {
    pub fn for_root(scope: &'a Scope<'a>, rows: &Rows, context: &Context<'a>) -> Result<Self> {
        Ok(match scope {
            Scope::Bytes(layout) => Self::Histogram(Histogram::new(layout, rows, context)?),
            Scope::Sorted(column) => Self::Exact(SortedRows::for_root(column, rows)?),
        })
    }

    /// Turns a node's finder into its children's.
    pub fn split(
        self,
        router: Router,
        rows: &[Rows; 2],
        context: &Context<'a>,
    ) -> Result<[Self; 2]> {
        Ok(match self {
            Self::Histogram(histogram) => histogram.split(rows, context)?.map(Self::Histogram),
            Self::Exact(sorted) => sorted.split(router)?.map(Self::Exact),
        })
    }

    /// The best split on a feature that is `allowed`, if any has a gain.
    pub fn best_split(&self, allowed: &[bool], context: &Context) -> Result<Option<Split>> {
        match self {
            Self::Histogram(histogram) => Ok(histogram.best_split(allowed, context)),
            Self::Exact(sorted) => sorted.best_split(allowed, context),
        }
    }

    /// About how long it takes to make and search the finders of a node with so many rows.
    pub fn work(bins: &Bins, rows: usize) -> Nanos {
        let panels = bins.panels.iter().map(|panel| match panel {
            Panel::Bytes(panel) => panel.features.len() * (rows / 4 + 400),
            Panel::Sorted(_) => 8 * rows,
        });
        panels.sum()
    }
}
