//! The state of a fit, advanced one round at a time.

use std::sync::{Arc, Mutex};

use ndarray::ArrayView2;

use crate::error::ensure;
use crate::gradient::Gradients;
use crate::grow::{Ground, Workspace};
use crate::kernels::memory::collect;
use crate::pool::{Few, lock};
use crate::random::Key;
use crate::split::{Finder, Spares};
use crate::{Bins, Params, Program, Result, Targets, Threads, Tree};

/// Where a round's gradients and Hessians come from. Row weights are applied to both.
#[derive(Clone, Copy)]
pub enum Derivatives<'a> {
    /// The two results of a program.
    Program(&'a Program),
    /// Two arrays, with a row for each row and a column for each output.
    Given(ArrayView2<'a, f64>, ArrayView2<'a, f64>),
}

/// Grows trees on one data set. After an error it can only give the trees that it had before.
pub struct Trainer {
    bins: Arc<Bins>,
    targets: Arc<Targets>,
    params: Params,
    margins: Arc<Vec<f64>>,
    gradients: Gradients,
    trees: Vec<Arc<Tree>>,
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
        Ok(Self {
            margins: Arc::new(targets.initial_margins(intercepts)?),
            gradients: Gradients::new(rows, targets.outputs())?,
            bins,
            targets,
            params,
            trees: Vec::new(),
            workspaces: Mutex::default(),
            spares: Spares::default(),
            is_mid_round: false,
        })
    }

    /// A rough estimate of the nanoseconds that a round takes.
    pub fn work(&self) -> usize {
        self.targets.outputs()
            * (8 * Finder::work(&self.bins, self.bins.rows) + 10 * self.bins.rows)
    }

    /// Adds one round: a tree for each output. Returns those trees.
    pub fn step(&mut self, derivatives: Derivatives, threads: &Threads) -> Result<&[Arc<Tree>]> {
        ensure!(!self.is_mid_round, "training cannot go on after a round has failed");
        match derivatives {
            Derivatives::Program(program) => {
                self.gradients.compute(program, &self.margins, &self.targets, threads)?;
            }
            Derivatives::Given(g, h) => self.gradients.supply(g, h, &self.targets)?,
        }
        if Arc::get_mut(&mut self.margins).is_none() {
            self.margins = Arc::new(collect(self.margins.len(), self.margins.iter().copied())?);
        }
        self.is_mid_round = true;
        let round = self.grow_round(threads)?;
        self.is_mid_round = false;
        let first = self.trees.len();
        self.trees.extend(round.into_iter().map(Arc::new));
        Ok(&self.trees[first..])
    }

    fn grow_round(&mut self, threads: &Threads) -> Result<Few<Tree>> {
        let work = self.work();
        let round = self.trees.len() / self.targets.outputs();
        let key = Key::new(self.params.random_state).child(round as u64);
        let ground =
            Ground { bins: &self.bins, params: &self.params, spares: &self.spares, threads };
        let margins = Arc::make_mut(&mut self.margins).chunks_mut(self.bins.rows);
        let outputs = self.gradients.outputs().zip(margins).zip(0..);
        threads.map(work, outputs, |((gradients, margins), output)| {
            let spare = lock(&self.workspaces).pop();
            let mut workspace = spare.map_or_else(|| Workspace::new(ground.bins), Ok)?;
            let tree = ground.grow_tree(gradients, (key, output), margins, &mut workspace);
            lock(&self.workspaces).push(workspace);
            tree
        })
    }

    /// The training rows' margins, output by output. Later rounds leave a kept copy unchanged.
    pub fn margins(&self) -> Arc<Vec<f64>> {
        Arc::clone(&self.margins)
    }

    /// The trees so far: round by round, one for each output.
    pub fn trees(&self) -> &[Arc<Tree>] {
        &self.trees
    }
}
