//! The state of a fit, advanced one round at a time.

use std::sync::{Arc, Mutex};

use ndarray::ArrayView2;

use crate::dropout::Dropout;
use crate::error::ensure;
use crate::gradient::Gradients;
use crate::grow::{Ground, Seed, Workspace};
use crate::kernels::memory::{collect, zeroed};
use crate::params::MultiStrategy;
use crate::pool::lock;
use crate::predict::add_trees;
use crate::random::Key;
use crate::split::{Finder, Spares};
use crate::{Bins, Error, Matrix, Params, Program, Result, Targets, Threads, Tree, TreeMethod};

/// Where a round's gradients and Hessians come from. Row weights are applied to both.
#[derive(Clone, Copy)]
pub enum Derivatives<'a> {
    /// The two results of a program.
    Program(&'a Program),
    /// Two arrays, with a row for each row and a column for each output.
    Given(ArrayView2<'a, f64>, ArrayView2<'a, f64>),
}

/// The training table, for the settings that read it again.
#[derive(Clone, Copy, Default)]
pub struct Tables<'a> {
    /// As it was binned, for [`TreeMethod::Approx`].
    pub for_binning: Option<&'a Matrix<'a>>,
    /// As it would be scored, for dropping trees.
    pub for_scoring: Option<&'a Matrix<'a>>,
}

/// Grows trees on one data set. After an error it can only give the trees that it had before.
pub struct Trainer {
    bins: Arc<Bins>,
    /// The rows' weights in the quantiles of `bins`, once those have been drawn again.
    bin_weights: Vec<u32>,
    targets: Arc<Targets>,
    params: Params,
    margins: Arc<Vec<f64>>,
    gradients: Gradients,
    /// As they were grown, with their present weights and each round's change to those.
    trees: Vec<Arc<Tree>>,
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
    pub fn new(bins: Arc<Bins>, targets: Arc<Targets>, intercepts: &[f64], params: Params) -> Result<Self> {
        let (rows, labels) = (bins.rows, targets.rows());
        ensure!(rows == labels, "X has {rows} rows but y has {labels}");
        params.check(bins.cuts.len())?;
        Ok(Self {
            margins: Arc::new(targets.initial_margins(intercepts)?),
            gradients: Gradients::new(rows, targets.outputs())?,
            bins,
            bin_weights: Vec::new(),
            targets,
            params,
            trees: Vec::new(),
            weights: Vec::new(),
            dropouts: Vec::new(),
            begun: None,
            workspaces: Mutex::default(),
            spares: Spares::default(),
            is_mid_round: false,
        })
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
    pub fn trees_per_round(&self) -> usize {
        self.targets.outputs() / self.width() * self.params.num_parallel_tree
    }

    fn key(&self) -> Key {
        Key::new(self.params.random_state).child(self.dropouts.len() as u64)
    }

    /// The margins that the next round's gradients are for, output by output: without any trees
    /// that it dropouts. Later rounds leave a kept copy unchanged.
    pub fn margins(&mut self, tables: Tables, threads: &Threads) -> Result<Arc<Vec<f64>>> {
        ensure!(!self.is_mid_round, "training cannot go on after a round has failed");
        if self.begun.is_none() {
            let dropout = Dropout::draw(&self.params, self.key().child(u64::MAX), &self.weights, self.trees_per_round());
            let mut dropped = Vec::new();
            if !dropout.trees.is_empty() {
                dropped = zeroed(self.margins.len())?;
                add_trees(&self.scaled(&dropout.trees, 1.0)?, given(tables.for_scoring)?, &mut dropped, threads)?;
                self.own_margins()?.iter_mut().zip(&dropped).for_each(|(margin, part)| *margin -= part);
            }
            self.begun = Some((dropout, dropped));
        }
        Ok(Arc::clone(&self.margins))
    }

    /// Adds one round. Returns trees that sum to the change in the model.
    pub fn step(&mut self, derivatives: Derivatives, tables: Tables, threads: &Threads) -> Result<Vec<Arc<Tree>>> {
        let margins = self.margins(tables, threads)?;
        match derivatives {
            Derivatives::Program(program) => self.gradients.compute(program, &margins, &self.targets, threads)?,
            Derivatives::Given(g, h) => self.gradients.supply(g, h, &self.targets)?,
        }
        drop(margins);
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
        dropout.apply(&mut self.weights, grown.len());
        self.dropouts.push(dropout);
        changes.extend(grown.iter().cloned());
        self.trees.extend(grown);
        Ok(changes)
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
        let (work, key, width, outputs) = (self.work(), self.key(), self.width(), self.targets.outputs());
        let (bins, params, spares, workspaces) = (&*self.bins, &self.params, &self.spares, &self.workspaces);
        let rate = weight * params.learning_rate / params.num_parallel_tree as f64;
        let ground = Ground { bins, params, rate, spares, threads };
        let gradients: Vec<_> = self.gradients.outputs().collect();
        let margins = Arc::make_mut(&mut self.margins).chunks_mut(bins.rows * width);
        let groups = gradients.chunks(width).zip(margins).enumerate();
        let trees = threads.map(work, groups, |(output, (gradients, margins))| {
            let mut workspace = lock(workspaces).pop().unwrap_or_default();
            let trees = (0..params.num_parallel_tree).map(|copy| {
                let seed = Seed { gradients, output, key: key.child((output + copy * outputs) as u64) };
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
        self.trees[tree].times(weight / self.dropouts[tree / self.trees_per_round()].new_weight)
    }

    /// The trees as they stood after so many rounds.
    pub fn trees(&self, rounds: usize) -> Result<Vec<Arc<Tree>>> {
        let mut weights = Vec::new();
        self.dropouts.iter().take(rounds).for_each(|dropout| dropout.apply(&mut weights, self.trees_per_round()));
        weights.into_iter().enumerate().map(|(tree, weight)| self.weighted(tree, weight)).collect()
    }
}

fn given<'a>(table: Option<&'a Matrix<'a>>) -> Result<&'a Matrix<'a>> {
    table.ok_or_else(|| Error::Invalid("these settings need the training table each round".into()))
}
