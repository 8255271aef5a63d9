//! The state of a fit, advanced one round at a time.

use std::sync::{Arc, Mutex};

use ndarray::ArrayView2;

use super::dropout::Dropout;
use crate::data::Panel;
use crate::error::ensure;
use crate::gradient::Gradients;
use crate::grow::{Ground, Seed, Workspace, refit};
use crate::kernels::memory::{collect, zeroed};
use crate::params::MultiStrategy;
use crate::pool::lock;
use crate::predict::{add_trees, add_trees_to_batch, find_nodes};
use crate::random::Key;
use crate::split::{Finder, Spares};
use crate::{
    Bins, Error, Listwise, Matrix, Model, Params, Parts, Program, Result, Schema, Targets, Threads,
    Tree, TreeMethod,
};

/// Where a round's gradients and Hessians come from. Row weights are applied to both.
#[derive(Clone, Copy)]
pub enum Derivatives<'a> {
    /// The two results of a program.
    Program(&'a Program),
    /// A ranking or Cox loss.
    Listwise(&'a Listwise),
    /// Two arrays, with a row for each row and a column for each output.
    Given(ArrayView2<'a, f64>, ArrayView2<'a, f64>),
}

/// The training table, for the settings that read it again.
#[derive(Clone, Copy, Default)]
pub struct Tables<'a> {
    /// As it was binned, for [`TreeMethod::Approx`].
    pub for_binning: Option<&'a Matrix<'a>>,
    /// As it would be scored, for dropping or refitting trees.
    pub for_scoring: Option<&'a Matrix<'a>>,
}

/// Grows trees on one data set. After an error it can only give the trees that it had before.
pub struct Trainer {
    bins: Arc<Bins>,
    /// The rows' weights in the quantiles of `bins`, once those have been drawn again.
    bin_weights: Vec<u32>,
    targets: Arc<Targets>,
    intercepts: Vec<f64>,
    params: Params,
    margins: Arc<Vec<f64>>,
    gradients: Gradients,
    /// Each with the weight that its leaves include. Any that the fit continues from are first.
    trees: Vec<(Arc<Tree>, f64)>,
    round_ends: Vec<usize>,
    /// The trees' present weights, and how each round of this fit has changed them.
    weights: Vec<f64>,
    dropouts: Vec<Dropout>,
    /// Once a round has begun: its drop, and the sum of the trees that are out of the margins.
    begun: Option<(Dropout, Vec<f64>)>,
    workspaces: Mutex<Vec<Workspace>>,
    spares: Spares,
    /// A round that fails may have updated only some of the margins.
    is_mid_round: bool,
}

impl Trainer {
    /// Starts a fit from one intercept for each output.
    pub fn new(
        bins: Arc<Bins>,
        targets: Arc<Targets>,
        intercepts: &[f64],
        params: Params,
    ) -> Result<Self> {
        let (rows, labels) = (bins.rows, targets.rows());
        ensure!(rows == labels, "X has {rows} rows but y has {labels}");
        params.check(bins.cuts.len())?;
        let is_binned = params.tree_method == TreeMethod::Hist
            && !bins.panels.iter().any(|panel| matches!(panel, Panel::Sorted(_)));
        ensure!(
            is_binned || !targets.share().has_peers(),
            "only tree_method='hist' can be shared among processes"
        );
        Ok(Self {
            margins: Arc::new(targets.initial_margins(intercepts)?),
            gradients: Gradients::new(rows, targets.outputs())?,
            bins,
            intercepts: intercepts.to_vec(),
            bin_weights: Vec::new(),
            targets,
            params,
            trees: Vec::new(),
            round_ends: Vec::new(),
            weights: Vec::new(),
            dropouts: Vec::new(),
            begun: None,
            workspaces: Mutex::default(),
            spares: Spares::default(),
            is_mid_round: false,
        })
    }

    /// Takes on a model's trees, before any round. `weights` are their DART weights, or empty.
    ///
    /// Every training row must then be shown to [`Self::catch_up`].
    pub fn continue_from(&mut self, model: &Model, weights: &[f64]) -> Result<()> {
        let fits = self.trees.is_empty() && model.outputs() == self.targets.outputs();
        ensure!(fits, "the model does not fit the data that it is to go on with");
        let weight =
            |tree: usize| weights.get(tree).copied().filter(|w| w.is_normal()).unwrap_or(1.0);
        self.weights = (0..model.trees.len()).map(weight).collect();
        self.trees = model.trees.iter().cloned().zip(self.weights.iter().copied()).collect();
        self.round_ends.clone_from(&model.round_ends);
        Ok(())
    }

    /// Adds the trees so far to the margins of the training rows from `first_row` on.
    pub fn catch_up(&mut self, matrix: &Matrix, first_row: usize, threads: &Threads) -> Result<()> {
        let (trees, rows) = (self.trees(usize::MAX)?, self.bins.rows);
        add_trees_to_batch(&trees, matrix, self.own_margins()?, (first_row, rows), threads)
    }

    /// Applies from the next round on.
    pub fn set_learning_rate(&mut self, rate: f64) {
        self.params.learning_rate = rate;
    }

    /// The margins of the training rows after the last round, output by output.
    pub fn current_margins(&self) -> &[f64] {
        &self.margins
    }

    /// A rough estimate of the nanoseconds that a round takes.
    pub fn work(&self) -> usize {
        let per_tree = 8 * Finder::work(&self.bins, self.bins.rows) + 10 * self.bins.rows;
        per_tree.saturating_mul(self.targets.outputs() * self.params.num_parallel_tree)
    }

    /// The number of outputs in a tree.
    fn width(&self) -> usize {
        let is_shared = self.params.multi_strategy == MultiStrategy::MultiOutputTree;
        if is_shared { self.targets.outputs() } else { 1 }
    }

    /// The number of trees in a round.
    fn trees_per_round(&self) -> usize {
        self.targets.outputs() / self.width() * self.params.num_parallel_tree
    }

    fn key(&self) -> Key {
        Key::new(self.params.random_state).child(self.round_ends.len() as u64)
    }

    /// The margins that the next round's gradients are for, output by output: without any trees
    /// that it drops. Later rounds leave a kept copy unchanged.
    pub fn margins(&mut self, tables: Tables, threads: &Threads) -> Result<Arc<Vec<f64>>> {
        ensure!(!self.is_mid_round, "training cannot go on after a round has failed");
        if self.begun.is_none() {
            let dropout = Dropout::draw(
                &self.params,
                self.key().child(u64::MAX),
                &self.weights,
                self.trees_per_round(),
            );
            let mut dropped = Vec::new();
            if !dropout.trees.is_empty() {
                dropped = zeroed(self.margins.len())?;
                add_trees(
                    &self.scaled(&dropout.trees, 1.0)?,
                    given(tables.for_scoring)?,
                    &mut dropped,
                    threads,
                )?;
                self.own_margins()?
                    .iter_mut()
                    .zip(&dropped)
                    .for_each(|(margin, part)| *margin -= part);
            }
            self.begun = Some((dropout, dropped));
        }
        Ok(Arc::clone(&self.margins))
    }

    /// Adds one round. Returns trees that sum to the change in the model.
    pub fn step(
        &mut self,
        derivatives: Derivatives,
        tables: Tables,
        threads: &Threads,
    ) -> Result<Vec<Arc<Tree>>> {
        self.derive(derivatives, tables, threads)?;
        if self.params.tree_method == TreeMethod::Approx {
            self.redraw_bins(given(tables.for_binning)?, threads)?;
        }
        self.is_mid_round = true;
        let (dropout, dropped) = self.begun.take().expect("the round has just been begun");
        let margins = self.own_margins()?.iter_mut();
        margins.zip(dropped).for_each(|(margin, part)| *margin += dropout.shrinkage * part);
        let grown = self.grow_round(dropout.new_weight, threads)?;
        let mut changes = self.scaled(&dropout.trees, dropout.shrinkage - 1.0)?;
        self.is_mid_round = false;
        changes.extend(grown.iter().cloned());
        self.end_round(dropout, grown);
        Ok(changes)
    }

    /// Adds the next round of `model`, with new leaves.
    pub fn refit(
        &mut self,
        model: &Model,
        derivatives: Derivatives,
        tables: Tables,
        threads: &Threads,
    ) -> Result<()> {
        let round = self.round_ends.len();
        let trees = &model.trees[model.trees_of(round..round + 1)?];
        ensure!(model.outputs() == self.targets.outputs(), "the model does not fit the labels");
        self.derive(derivatives, tables, threads)?;
        let nodes = find_nodes(trees, given(tables.for_scoring)?, threads)?;
        let (rows, copies) =
            (self.bins.rows, trees.iter().filter(|tree| tree.output() == 0).count());
        let (gradients, rate): (Vec<_>, _) =
            (self.gradients.outputs().collect(), self.params.learning_rate / copies.max(1) as f64);
        let refitted =
            threads.map(nodes.len(), trees.iter().zip(nodes.chunks(rows)), |(tree, nodes)| {
                refit(tree, nodes, &gradients[tree.output()..][..tree.width()], &self.params, rate)
                    .map(Arc::new)
            })?;
        let margins = self.own_margins()?;
        for (tree, nodes) in refitted.iter().zip(nodes.chunks(rows)) {
            for (i, margins) in
                margins.chunks_mut(rows).skip(tree.output()).take(tree.width()).enumerate()
            {
                margins
                    .iter_mut()
                    .zip(nodes)
                    .for_each(|(m, &node)| *m += tree.nodes()[node as usize].values()[i]);
            }
        }
        let (dropout, _) = self.begun.take().expect("the round has just been begun");
        self.end_round(dropout, refitted.into_vec());
        Ok(())
    }

    fn derive(
        &mut self,
        derivatives: Derivatives,
        tables: Tables,
        threads: &Threads,
    ) -> Result<()> {
        let (margins, key) = (self.margins(tables, threads)?, self.key().child(u64::MAX - 1));
        let (gradients, targets) = (&mut self.gradients, &*self.targets);
        match derivatives {
            Derivatives::Program(program) => gradients.compute(program, &margins, targets, threads),
            Derivatives::Listwise(loss) => {
                gradients.fill(targets, |pairs| loss.derive(&margins, targets, key, pairs, threads))
            }
            Derivatives::Given(g, h) => gradients.supply(g, h, targets),
        }
    }

    fn end_round(&mut self, dropout: Dropout, trees: Vec<Arc<Tree>>) {
        dropout.apply(&mut self.weights, trees.len());
        self.trees.extend(trees.into_iter().map(|tree| (tree, dropout.new_weight)));
        self.round_ends.push(self.trees.len());
        self.dropouts.push(dropout);
    }

    fn own_margins(&mut self) -> Result<&mut [f64]> {
        if Arc::get_mut(&mut self.margins).is_none() {
            self.margins = Arc::new(collect(self.margins.len(), self.margins.iter().copied())?);
        }
        Ok(Arc::make_mut(&mut self.margins).as_mut_slice())
    }

    fn redraw_bins(&mut self, matrix: &Matrix, threads: &Threads) -> Result<()> {
        let weights = self.gradients.hessian_shares()?;
        if weights != self.bin_weights {
            let max_bin = self.params.max_bin.unwrap_or(256);
            self.bins = Arc::new(Bins::quantiles(matrix, max_bin, Some(&weights), threads)?);
            self.bin_weights = weights;
        }
        Ok(())
    }

    /// The round's trees, output by output. Their leaves include `weight`.
    fn grow_round(&mut self, weight: f64, threads: &Threads) -> Result<Vec<Arc<Tree>>> {
        let (work, key, width, outputs) =
            (self.work(), self.key(), self.width(), self.targets.outputs());
        let (bins, params, spares, workspaces) =
            (&*self.bins, &self.params, &self.spares, &self.workspaces);
        let rate = weight * params.learning_rate / params.num_parallel_tree as f64;
        let ground = Ground {
            bins,
            params,
            share: self.targets.share(),
            weights: self.targets.weights_with_zeros(),
            rate,
            spares,
            threads,
        };
        let gradients: Vec<_> = self.gradients.outputs().collect();
        let margins = Arc::make_mut(&mut self.margins).chunks_mut(bins.rows * width);
        let groups = gradients.chunks(width).zip(margins).enumerate();
        // Processes must pool their sums in the same order, so they grow one tree at a time.
        let work = if ground.share.has_peers() { 0 } else { work };
        let trees = threads.map(work, groups, |(output, (gradients, margins))| {
            let mut workspace = lock(workspaces).pop().unwrap_or_default();
            let trees = (0..params.num_parallel_tree).map(|copy| {
                let seed =
                    Seed { gradients, output, key: key.child((output + copy * outputs) as u64) };
                ground.grow_tree(seed, margins, &mut workspace).map(Arc::new)
            });
            let trees = trees.collect::<Result<Vec<_>>>();
            lock(workspaces).push(workspace);
            trees
        })?;
        Ok(trees.into_iter().flatten().collect())
    }

    /// Some trees at their present weights, times `factor`.
    fn scaled(&self, trees: &[usize], factor: f64) -> Result<Vec<Arc<Tree>>> {
        trees.iter().map(|&tree| self.weighted(tree, self.weights[tree] * factor)).collect()
    }

    fn weighted(&self, tree: usize, weight: f64) -> Result<Arc<Tree>> {
        self.trees[tree].0.times(weight / self.trees[tree].1)
    }

    /// The ends of the first so many rounds, with any that the fit continues from.
    fn round_ends(&self, rounds: usize) -> &[usize] {
        &self.round_ends[..rounds.min(self.round_ends.len())]
    }

    /// The trees' weights as they stood after so many rounds.
    pub fn weights(&self, rounds: usize) -> Vec<f64> {
        let (earlier, ends) =
            (self.round_ends.len() - self.dropouts.len(), self.round_ends(rounds));
        let inherited = self.round_ends(earlier.min(rounds)).last().copied().unwrap_or(0);
        let mut weights: Vec<_> =
            self.trees[..inherited].iter().map(|&(_, weight)| weight).collect();
        for (dropout, end) in self.dropouts.iter().zip(ends.iter().skip(earlier)) {
            let added = end - weights.len();
            dropout.apply(&mut weights, added);
        }
        weights
    }

    /// The model of the first so many rounds. It shares their trees.
    pub fn snapshot(&self, rounds: usize, schema: Arc<Schema>, link: Program) -> Result<Model> {
        let (trees, round_ends) = (self.trees(rounds)?, self.round_ends(rounds).into());
        let intercepts = self.intercepts.clone();
        Model::new(Parts { schema, intercepts, trees, round_ends, link, is_averaged: false })
    }

    /// The margins that the fit started from, one for each output.
    pub fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    /// The trees as they stood after so many rounds.
    pub fn trees(&self, rounds: usize) -> Result<Vec<Arc<Tree>>> {
        self.weights(rounds)
            .into_iter()
            .enumerate()
            .map(|(tree, weight)| self.weighted(tree, weight))
            .collect()
    }
}

fn given<'a>(table: Option<&'a Matrix<'a>>) -> Result<&'a Matrix<'a>> {
    table.ok_or_else(|| Error::Invalid("these settings need the training table each round".into()))
}
