//! Shapley values of one row, with the points of the rule in the lanes.
//!
//! It goes down all the branches and then up them all, so no jump depends on a tree's shape.

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{f64x4, f64x8};

use super::branch::{ROOT, edges_from};
use super::quadrature::{POINTS, Points};
use super::tour::Tour;
use crate::Result;
use crate::kernels::memory::zeroed;
use crate::kernels::vectorized;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f64; POINTS]);

/// Room to take a row through a tree.
pub struct Row {
    pub keys: Vec<i8>,
    /// For each edge: the flow on the way down, and then the mean.
    cells: Vec<Line>,
    agrees: Vec<i8>,
    /// For each branch: the part that goes to its rare child, and its flow times its slope.
    notes: Vec<Line>,
    pulls: Vec<f64>,
}

impl Row {
    pub fn new(inputs: usize, most_edges: usize) -> Result<Self> {
        Ok(Self {
            keys: zeroed(inputs)?,
            cells: zeroed(most_edges)?,
            agrees: zeroed(most_edges)?,
            notes: zeroed(most_edges)?,
            pulls: zeroed(most_edges / 2)?,
        })
    }

    /// Adds one pass through a tree to each used feature's credit.
    pub fn add(&mut self, tour: &Tour, values: &[f64], points: &Points, credits: &mut [f64]) {
        vectorized!(simd => if points.len <= 4 {
            self.down::<_, f64x4<_>, 4>(simd, tour, values, points);
            self.up::<_, f64x4<_>, 4>(simd, tour, credits);
        } else {
            self.down::<_, f64x8<_>, 8>(simd, tour, values, points);
            self.up::<_, f64x8<_>, 8>(simd, tour, credits);
        });
    }

    #[inline(always)]
    fn down<S: Simd, V: SimdFloat<S, Element = f64>, const LANES: usize>(
        &mut self,
        simd: S,
        tour: &Tour,
        values: &[f64],
        points: &Points,
    ) {
        let (edges, keys, points) = (tour.edges(), self.keys.as_slice(), &points.clone());
        let cells = &mut lanes::<LANES>(&mut self.cells)[..edges];
        let (agrees, count) = (&mut self.agrees[..edges], tour.branches.len());
        let notes = &mut lanes::<LANES>(&mut self.notes).as_chunks_mut::<2>().0[..count];
        let pulls = &mut self.pulls[..count];
        (cells[ROOT], agrees[ROOT]) = ([1.0; _], -1);
        for place in (0..count).rev() {
            let (branch, [rare, common]) = (&tour.branches[place], edges_from(place));
            let earlier = agrees[branch.above.earlier as usize];
            let agreement = branch.agreement(keys[branch.input as usize], earlier);
            let pull = branch.pull(agreement[0], earlier);
            let [known, slope] = branch.known::<S, V>(simd, points);
            let part = known * pull + branch.share;
            let flow = V::from_slice(simd, &cells[branch.above.entry as usize]);
            [agrees[rare], agrees[common]] = agreement;
            (flow * part).store_slice(&mut cells[rare]);
            (flow - flow * part).store_slice(&mut cells[common]);
            part.store_slice(&mut notes[place][0]);
            (flow * slope).store_slice(&mut notes[place][1]);
            pulls[place] = pull;
        }
        for &edge in &tour.leaves {
            V::splat(simd, values[edge as usize]).store_slice(&mut cells[edge as usize]);
        }
    }

    #[inline(always)]
    fn up<S: Simd, V: SimdFloat<S, Element = f64>, const LANES: usize>(
        &mut self,
        simd: S,
        tour: &Tour,
        credits: &mut [f64],
    ) {
        let cells = &mut lanes::<LANES>(&mut self.cells)[..tour.edges()];
        let notes = lanes::<LANES>(&mut self.notes).as_chunks::<2>().0.iter().zip(&self.pulls);
        for (place, (branch, ([part, stake], pull))) in tour.branches.iter().zip(notes).enumerate()
        {
            let [rare, common] = edges_from(place);
            let common = V::from_slice(simd, &cells[common]);
            let gap = V::from_slice(simd, &cells[rare]) - common;
            let mean = common + V::from_slice(simd, part) * gap;
            mean.store_slice(&mut cells[branch.above.entry as usize]);
            // Summed point by point as a tile does, so that both give the same bits.
            let terms = V::from_slice(simd, stake) * gap;
            credits[branch.feature as usize] += pull * terms.as_slice().iter().sum::<f64>();
        }
    }
}

#[inline(always)]
fn lanes<const LANES: usize>(lines: &mut [Line]) -> &mut [[f64; LANES]] {
    cast_slice_mut(lines).as_chunks_mut().0
}
