//! Every row's weighted gradient and Hessian for one round.

use ndarray::ArrayView2;

use super::{Machine, Pair, Program};
use crate::data::{row_blocks, shard_rows};
use crate::error::ensure;
use crate::kernels::memory::{collect, prefetch_range, zeroed_matrix};
use crate::kernels::vectorized;
use crate::{Error, Result, Share, Targets, Threads};

/// Beyond this, the squares in a gain could overflow.
const LARGEST_ALLOWED: f64 = 1e120;

pub struct Gradients {
    rows: usize,
    /// All of the first output's, then all of the second's, and so on.
    pairs: Vec<Pair>,
    /// Each output's [`Pair::largest`].
    largest: Vec<Pair>,
}

impl Gradients {
    pub fn new(rows: usize, outputs: usize) -> Result<Self> {
        Ok(Self { rows, pairs: zeroed_matrix(rows, outputs)?, largest: vec![Pair::ZERO; outputs] })
    }

    /// Each output's pairs, with the largest of them.
    pub fn outputs(&self) -> impl Iterator<Item = (&[Pair], Pair)> {
        self.pairs.chunks(self.rows).zip(self.largest.iter().copied())
    }

    /// Each row's share of all the Hessians, in whole parts of about 2³¹.
    pub fn hessian_shares(&self) -> Result<Vec<u32>> {
        let sum_of = |row: usize| {
            self.pairs[row..].iter().step_by(self.rows).map(|pair| pair.h).sum::<f64>()
        };
        let total: f64 = (0..self.rows).map(sum_of).sum();
        collect(self.rows, (0..self.rows).map(|row| (sum_of(row) / total * 2f64.powi(31)) as u32))
    }

    /// Runs an objective's program, whose results are the gradient and the Hessian.
    pub fn compute(
        &mut self,
        objective: &Program,
        margins: &[f64],
        targets: &Targets,
        threads: &Threads,
    ) -> Result<()> {
        objective.expect_results(2, "an objective")?;
        let (rows, outputs) = (self.rows, targets.outputs());
        let objective = &*objective.with_means(margins, targets, threads)?;
        let start = || Ok((Machine::new(objective, outputs, rows)?, vec![Pair::ZERO; outputs]));
        let tasks = row_blocks(&mut self.pairs, rows, shard_rows(rows, threads));
        let parts =
            threads.fold(3 * margins.len(), tasks, start, |state, (first, mut pairs)| {
                let (machine, largest) = state;
                let len = pairs[0].len();
                let margins: Vec<_> =
                    margins.chunks(rows).map(|all| &all[first..][..len]).collect();
                machine.run(&margins, Some((targets, first)), |block| {
                    let weights = targets.weights().map(|weights| &weights[first + block.start..]);
                    for (output, pairs) in pairs.iter_mut().enumerate() {
                        let (g, h) = (block.result(0, output), block.result(1, output));
                        let found = store(g, h, weights, &mut pairs[block.start..]);
                        largest[output] = largest[output].largest(found);
                    }
                });
                Ok(())
            })?;
        for (output, largest) in self.largest.iter_mut().enumerate() {
            *largest = parts.iter().fold(Pair::ZERO, |all, (_, part)| all.largest(part[output]));
        }
        self.finish(targets)
    }

    /// Has `derive` set the derivatives of a loss with one output.
    pub fn fill(
        &mut self,
        targets: &Targets,
        derive: impl FnOnce(&mut [Pair]) -> Result<()>,
    ) -> Result<()> {
        derive(&mut self.pairs)?;
        for (pair, &weight) in self.pairs.iter_mut().zip(targets.weights().unwrap_or_default()) {
            *pair = weighted(pair.g, pair.h, weight);
        }
        self.largest[0] = self.pairs.iter().copied().fold(Pair::ZERO, Pair::largest);
        self.finish(targets)
    }

    /// Takes the caller's own derivatives, each with a row for each row and a column for each
    /// output.
    pub fn supply(
        &mut self,
        g: ArrayView2<f64>,
        h: ArrayView2<f64>,
        targets: &Targets,
    ) -> Result<()> {
        let (shape, found) = ((self.rows, targets.outputs()), (g.dim(), h.dim()));
        ensure!(found == (shape, shape), "derivatives must have shape {shape:?}, got {found:?}");
        for (output, pairs) in self.pairs.chunks_mut(self.rows).enumerate() {
            let (g, h) = (g.column(output), h.column(output));
            for (row, pair) in pairs.iter_mut().enumerate() {
                *pair = weighted(g[row], h[row], targets.weight(row));
            }
            self.largest[output] = pairs.iter().copied().fold(Pair::ZERO, Pair::largest);
        }
        self.finish(targets)
    }

    fn finish(&mut self, targets: &Targets) -> Result<()> {
        self.check(targets.share())?;
        self.largest = Pair::largest_of_all(self.largest.clone(), targets.share())?;
        Ok(())
    }

    fn check(&self, share: &Share) -> Result<()> {
        let is_usable = |pair: &Pair| {
            pair.g.abs() <= LARGEST_ALLOWED && (0.0..=LARGEST_ALLOWED).contains(&pair.h)
        };
        if self.largest.iter().all(is_usable) {
            return Ok(());
        }
        let position = self.pairs.iter().position(|pair| !is_usable(pair)).unwrap_or_default();
        let (row, Pair { g, h }) = (share.number_of(position % self.rows), self.pairs[position]);
        Err(Error::Invalid(format!(
            "the objective gives row {row} the gradient {g:?} and the Hessian {h:?}; both must be \
             finite and at most {LARGEST_ALLOWED:?} in size, and the Hessian cannot be negative"
        )))
    }
}

/// Weighs and stores a block's derivatives, and returns the largest.
fn store(g: &[f64], h: &[f64], weights: Option<&[f64]>, pairs: &mut [Pair]) -> Pair {
    prefetch_range(pairs, g.len()..2 * g.len());
    let derivatives = g.iter().zip(h).map(|(&g, &h)| Pair { g, h });
    vectorized!(match weights {
        Some(weights) => store_weighted(derivatives.zip(weights.iter().copied()), pairs),
        None => store_weighted(derivatives.map(|pair| (pair, 1.0)), pairs),
    })
}

/// Sets `pairs` to some pairs times their weights, and returns the largest.
#[inline(always)]
pub fn store_weighted(rows: impl Iterator<Item = (Pair, f64)>, pairs: &mut [Pair]) -> Pair {
    // This is `Pair::largest`, kept in integers so that the loop vectorises.
    let (mut most_g, mut most_h) = (0, 0);
    for (pair, (Pair { g, h }, weight)) in pairs.iter_mut().zip(rows) {
        *pair = weighted(g, h, weight);
        most_g = pair.g.abs().to_bits().max(most_g);
        most_h = pair.h.to_bits().max(most_h);
    }
    Pair { g: f64::from_bits(most_g), h: f64::from_bits(most_h) }
}

#[inline(always)]
fn weighted(g: f64, h: f64, weight: f64) -> Pair {
    // Adding zero turns a Hessian of −0 into 0, which would otherwise count as negative.
    Pair { g: g * weight, h: h * weight + 0.0 }
}
