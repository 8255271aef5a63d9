//! The interactions of a tile's rows.
//!
//! That of two features is the integral of the margin's slope in both. So it takes each term of a
//! branch's credit, times the *rate* at which its flow grows with another feature's probability.

use std::array::from_fn;

use bytemuck::Zeroable;

use super::branch::{Branch, edges_from, masked};
use super::path::Path;
use super::quadrature::{POINTS, Points};
use super::tile::{Lanes, Tile, visit};
use super::tour::{Move, Step, Tour};
use crate::Result;
use crate::kernels::memory::zeroed;
use crate::kernels::vectorized;

pub struct Pairs<const ROWS: usize> {
    /// For each pair of used features.
    pub sums: Vec<Lanes<ROWS>>,
    path: Path,
    /// For each edge and point, the rate for the rows that agree with it.
    rates: Vec<[f64; POINTS]>,
    terms: [Lanes<ROWS>; POINTS],
}

/// The place of two different features among all pairs.
#[inline(always)]
pub fn pair(a: usize, b: usize) -> usize {
    a.max(b) * (a.max(b) - 1) / 2 + a.min(b)
}

impl<const ROWS: usize> Pairs<ROWS> {
    pub fn new(features: usize, depth: usize) -> Result<Self> {
        Ok(Self {
            sums: zeroed(features.saturating_mul(features.saturating_sub(1)) / 2)?,
            path: Path::new(features)?,
            rates: zeroed(2 * depth + 2)?,
            terms: Zeroable::zeroed(),
        })
    }

    /// [`Tile::add`], which also adds to each pair's sums.
    pub fn add(
        &mut self,
        tile: &mut Tile<ROWS>,
        (tour, values, at): (&Tour, &[f64], &Points),
        credits: &mut [Lanes<ROWS>],
    ) {
        tile.start(at);
        vectorized!(simd => for step in &tour.steps {
            let (branch, leaves) = visit(tour, values, step);
            if step.kind != Move::Up {
                tile.arrive(simd, step, branch, at);
                tile.down(step, branch, leaves, at.len);
                self.down(step, branch, at);
            }
            if step.kind != Move::Down {
                self.up(tile, step, branch, at);
                tile.up(step, branch, None, at.len, &mut credits[branch.feature as usize]);
            }
        });
    }

    #[inline(always)]
    fn down(&mut self, step: &Step, branch: &Branch, at: &Points) {
        self.path.down(step, branch);
        for (side, reach) in branch.reaches().into_iter().enumerate() {
            if !branch.is_leaf[side] {
                self.rates[edges_from(step.level as usize)[side]] =
                    from_fn(|point| (1.0 - reach) / ((1.0 - at.t[point]) * reach + at.t[point]));
            }
        }
    }

    #[inline(always)]
    fn up(&mut self, tile: &mut Tile<ROWS>, step: &Step, branch: &Branch, at: &Points) {
        let terms = &mut self.terms[..at.len];
        tile.terms(step, terms);
        // For a row that does not agree, the rate is the same on every edge.
        let otherwise = weighted_sum(terms, &at.t.map(|t| 1.0 / (t - 1.0)));
        let own = branch.feature as usize;
        for (feature, edge) in self.path.iter().filter(|&(feature, _)| feature != own) {
            let (agreeing, agrees) = (weighted_sum(terms, &self.rates[edge]), tile.agreement(edge));
            let sums = &mut self.sums[pair(own, feature)].0;
            for row in 0..ROWS {
                sums[row] +=
                    masked(agreeing[row], agrees[row]) + masked(otherwise[row], !agrees[row]);
            }
        }
        self.path.up(step, branch);
    }
}

#[inline(always)]
fn weighted_sum<const ROWS: usize>(terms: &[Lanes<ROWS>], weights: &[f64]) -> [f64; ROWS] {
    let mut sums = [0.0; ROWS];
    for (terms, weight) in terms.iter().zip(weights) {
        for (sum, term) in sums.iter_mut().zip(&terms.0) {
            *sum += term * weight;
        }
    }
    sums
}
