//! Growing one tree from gradients.

mod chances;
mod draft;
mod grower;
mod leaves;
mod limits;
mod queue;
mod refit;
mod root;
mod sampling;
mod together;

pub use refit::refit;

use crate::data::Bins;
use crate::gradient::Pair;
use crate::kernels::memory::grow_to;
use crate::model::Values;
use crate::random::Key;
use crate::split::{Context, Regularization, Scope, Spares};
use crate::{Params, Result, Share, Threads, Tree, TreeMethod};

/// The memory that growing a tree takes for each row, kept from one tree to the next.
#[derive(Default)]
pub struct Workspace {
    root: root::Root,
    slots: Vec<u32>,
}

/// What every tree of a round is grown from.
pub struct Ground<'a> {
    pub bins: &'a Bins,
    pub params: &'a Params,
    pub share: &'a Share,
    /// The rows' weights, if some are zero.
    pub weights: Option<&'a [f64]>,
    /// Multiplies every leaf weight.
    pub rate: f64,
    pub spares: &'a Spares,
    pub threads: &'a Threads,
}

/// What one tree is grown from.
#[derive(Clone, Copy)]
pub struct Seed<'a> {
    /// For each of its outputs, the rows' pairs and the largest of them.
    pub gradients: &'a [(&'a [Pair], Pair)],
    /// The first of those outputs.
    pub output: usize,
    pub key: Key,
}

impl Ground<'_> {
    /// Grows a tree, and adds it to the training rows' `margins` for its outputs.
    pub fn grow_tree(
        &self,
        seed: Seed,
        margins: &mut [f64],
        workspace: &mut Workspace,
    ) -> Result<Tree> {
        let &Self { bins, params, spares, threads, .. } = self;
        let (regularization, outputs) = (Regularization::new(params), seed.gradients.len());
        let draws = sampling::Draws::new(params, bins.cuts.len(), seed.key);
        let scopes = &Scope::all(bins, &draws.tree_features, spares, threads)?;
        let Workspace { root, slots } = workspace;
        let (channels, rows) = root.start(seed.gradients, &draws, self)?;
        let channels = &*channels;
        let context = Context { bins, params, scopes, channels, regularization, spares, threads };

        // As in XGBoost, `gamma` stops the histogram method but prunes after the exact one.
        let is_exact = params.tree_method == TreeMethod::Exact;
        let least_gain = if is_exact { 0.0 } else { params.gamma };
        let mut draft = grower::grow((rows, self.share), &draws, outputs, least_gain, &context)?;
        if is_exact {
            draft.prune(params.gamma);
        }

        let (shape, tips) = draft.finish();
        let assignment = leaves::Assignment::new(&tips, bins, grow_to(slots, bins.rows)?, threads)?;
        let mut leaves = vec![(Values::new(), 0.0); shape.bounds.len()];
        for (output, margins) in margins.chunks_mut(bins.rows).enumerate() {
            let sums = assignment.sums(&channels[output], self.share, threads)?;
            let weights = sums
                .iter()
                .zip(&shape.bounds)
                .map(|(&sum, b)| regularization.weight(sum, b[output]));
            let values: Vec<f64> = weights.map(|weight| self.rate * weight).collect();
            assignment.add_to(margins, &values, threads)?;
            for ((leaf, value), sum) in leaves.iter_mut().zip(values).zip(sums) {
                leaf.0.push(value);
                leaf.1 += sum.h / outputs as f64;
            }
        }
        shape.with_leaves(seed.output, leaves.into_iter())
    }
}
