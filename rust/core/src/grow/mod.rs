//! Growing one tree from one output's gradients.

mod draft;
mod grower;
mod leaves;
mod root;
mod sampling;

use crate::data::Bins;
use crate::gradient::Pair;
use crate::kernels::memory::zeroed;
use crate::random::Key;
use crate::split::{Context, Flags, Regularization, Scope, Spares};
use crate::{Params, Result, Threads, Tree, TreeMethod};

/// The memory that growing a tree takes for each row, kept from one tree to the next.
pub struct Workspace {
    root: root::Root,
    slots: Vec<u32>,
}

impl Workspace {
    pub fn new(bins: &Bins) -> Result<Self> {
        Ok(Self { root: root::Root::new(bins)?, slots: zeroed(bins.rows)? })
    }
}

/// What every tree of a fit is grown from.
pub struct Ground<'a> {
    pub bins: &'a Bins,
    pub params: &'a Params,
    pub spares: &'a Spares,
    pub threads: &'a Threads,
}

impl Ground<'_> {
    /// Grows a tree on `pairs`, and adds it to the training rows' `margins`.
    pub fn grow_tree(
        &self,
        (pairs, largest): (&[Pair], Pair),
        (round, output): (Key, usize),
        margins: &mut [f64],
        workspace: &mut Workspace,
    ) -> Result<Tree> {
        let &Self { bins, params, spares, threads } = self;
        let regularization = Regularization::new(params);
        let draws = sampling::Draws::new(params, bins.cuts.len(), round.child(output as u64));
        let scopes = &Scope::all(bins, &draws.tree_features);
        let is_exact = bins.method == TreeMethod::Exact;
        let flags = &Flags::new(if is_exact { bins.rows } else { 0 })?;
        let Workspace { root, slots } = workspace;
        let (gradients, rows) = root.start(pairs, largest, &draws, self)?;
        let context = Context {
            bins,
            params,
            scopes,
            gradients: &gradients,
            regularization,
            flags,
            spares,
            threads,
        };

        // As in XGBoost, `gamma` stops the histogram method but prunes after the exact one.
        let least_gain = if is_exact { 0.0 } else { params.gamma };
        let mut draft = grower::grow(rows, &draws, params.max_depth, least_gain, &context)?;
        if is_exact {
            draft.prune(params.gamma);
        }

        let (shape, tips) = draft.finish();
        let leaves = leaves::Assignment::new(&tips, bins, slots, threads)?;
        let sums = leaves.sums(&gradients, threads)?;
        let value = |&sum| params.learning_rate * regularization.weight(sum);
        let values: Vec<f64> = sums.iter().map(value).collect();
        leaves.add_to(margins, &values, threads)?;
        shape.with_leaves(output, values.into_iter().zip(sums.iter().map(|sum| sum.h)))
    }
}
