//! Shapley values of a tile of rows, with a row in each lane.
//!
//! It goes depth first, so that all it keeps is one path's, which fits the first cache.

use bytemuck::Zeroable;
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::branch::{Branch, ROOT, edges_from};
use super::quadrature::{POINTS, Points};
use super::tour::{Move, Step, Tour};
use crate::Result;
use crate::kernels::memory::{zeroed, zeroed_matrix};
use crate::kernels::vectorized;

/// A number for each row.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes<const ROWS: usize>(pub [f64; ROWS]);

/// What a branch keeps from the way down for the way up.
#[derive(Clone, Copy, Zeroable)]
struct Frame<const ROWS: usize> {
    pulls: Lanes<ROWS>,
    known: [f64; POINTS],
    slopes: [f64; POINTS],
}

/// Room to take some rows through a tree.
pub struct Tile<const ROWS: usize> {
    /// For each input.
    pub keys: Vec<[i8; ROWS]>,
    /// For each edge and point: the flow on the way down, and then the mean.
    cells: Vec<Lanes<ROWS>>,
    /// For each edge.
    agrees: Vec<[i8; ROWS]>,
    /// For each level.
    frames: Vec<Frame<ROWS>>,
}

impl<const ROWS: usize> Tile<ROWS> {
    pub fn new(inputs: usize, depth: usize, points: usize) -> Result<Self> {
        let mut agrees = zeroed(2 * depth + 2)?;
        agrees[ROOT] = [-1; _];
        let cells = zeroed_matrix(agrees.len(), points)?;
        Ok(Self { keys: zeroed(inputs)?, cells, agrees, frames: zeroed(depth)? })
    }

    /// Adds one pass through a tree to each used feature's credits.
    pub fn add(&mut self, tour: &Tour, values: &[f64], at: &Points, credits: &mut [Lanes<ROWS>]) {
        self.start(at);
        vectorized!(simd => for step in &tour.steps {
            let (branch, leaves) = visit(tour, values, step);
            if step.kind != Move::Up {
                self.arrive(simd, step, branch, at);
            }
            let credits = &mut credits[branch.feature as usize];
            match step.kind {
                Move::Down => self.down(step, branch, leaves, at.len),
                Move::Up => self.up(step, branch, None, at.len, credits),
                Move::Turn => self.up(step, branch, Some(leaves), at.len, credits),
            }
        });
    }

    /// Sends everything into the root.
    pub fn start(&mut self, at: &Points) {
        self.cells[..at.len].fill(Lanes([1.0; _]));
    }

    /// Fills in a branch's frame, and who agrees with its edges.
    #[inline(always)]
    pub fn arrive<S: Simd>(&mut self, simd: S, step: &Step, branch: &Branch, at: &Points) {
        let (keys, branch) = (self.keys[branch.input as usize], *branch);
        let earlier = self.agrees[step.above.earlier as usize];
        let (mut rare, mut common) = ([0; ROWS], [0; ROWS]);
        for row in 0..ROWS {
            [rare[row], common[row]] = branch.agreement(keys[row], earlier[row]);
        }
        let edges = edges_from(step.level as usize);
        (self.agrees[edges[0]], self.agrees[edges[1]]) = (rare, common);
        let frame = &mut self.frames[step.level as usize];
        for row in 0..ROWS {
            frame.pulls.0[row] = branch.pull(rare[row], earlier[row]);
        }
        let [known, slopes] = branch.known::<S, f64x8<S>>(simd, at);
        known.store_slice(&mut frame.known);
        slopes.store_slice(&mut frame.slopes);
    }

    /// Splits the flow between the children. A leaf has no use for it, and gets its mean at once.
    #[inline(always)]
    pub fn down(&mut self, step: &Step, branch: &Branch, leaves: [f64; 2], points: usize) {
        let frame = &self.frames[step.level as usize];
        let [flows, rare, common] = around(&mut self.cells, step, points);
        if branch.is_leaf != [true; 2] {
            for (point, known) in frame.known.into_iter().enumerate().take(points) {
                [rare[point], common[point]] =
                    split(&flows[point], &frame.pulls, branch.share, known);
            }
        }
        for (side, means) in [rare, common].into_iter().enumerate() {
            if branch.is_leaf[side] {
                means.fill(Lanes([leaves[side]; _]));
            }
        }
    }

    /// Credits a branch's feature, and puts its mean in the place of its flow.
    #[inline(always)]
    pub fn up(
        &mut self,
        step: &Step,
        branch: &Branch,
        leaves: Option<[f64; 2]>,
        points: usize,
        credits: &mut Lanes<ROWS>,
    ) {
        let frame = &self.frames[step.level as usize];
        let [cells, rare, common] = around(&mut self.cells, step, points);
        let mut sums = Lanes([0.0; ROWS]);
        for point in 0..points.min(POINTS) {
            let children = match leaves {
                Some([rare, common]) => [&Lanes([rare; _]), &Lanes([common; _])],
                None => [&rare[point], &common[point]],
            };
            let terms = [branch.share, frame.known[point], frame.slopes[point]];
            join(&mut cells[point], &frame.pulls, terms, children[0], children[1], &mut sums);
        }
        add_products(credits, &frame.pulls, &sums);
    }

    /// What [`Self::up`] is about to credit, point by point.
    #[inline(always)]
    pub fn terms(&mut self, step: &Step, terms: &mut [Lanes<ROWS>]) {
        let frame = &self.frames[step.level as usize];
        let [flows, rare, common] = around(&mut self.cells, step, terms.len());
        for (point, terms) in terms.iter_mut().enumerate() {
            let (flows, rare, common) = (&flows[point].0, &rare[point].0, &common[point].0);
            let mut found = [0.0; ROWS];
            for row in 0..ROWS {
                let gap = rare[row] - common[row];
                found[row] = flows[row] * frame.slopes[point] * gap * frame.pulls.0[row];
            }
            terms.0 = found;
        }
    }

    /// −1 for each row that agrees with an edge of the path.
    #[inline(always)]
    pub fn agreement(&self, edge: usize) -> [i8; ROWS] {
        self.agrees[edge]
    }
}

/// A step's branch, and the values of its children if they are leaves.
#[inline(always)]
pub fn visit<'a>(tour: &'a Tour, values: &[f64], step: &Step) -> (&'a Branch, [f64; 2]) {
    let [rare, common] = edges_from(step.branch as usize);
    (&tour.branches[step.branch as usize], [values[rare], values[common]])
}

/// The cells of the edges into a branch, to its rare child and to its common one.
#[inline(always)]
fn around<'a, T>(cells: &'a mut [T], step: &Step, points: usize) -> [&'a mut [T]; 3] {
    let (above, below) = cells.split_at_mut(edges_from(step.level as usize)[0] * points);
    let (rare, common) = below.split_at_mut(points);
    [&mut above[step.above.entry as usize * points..][..points], rare, &mut common[..points]]
}

#[inline(always)]
fn split<const ROWS: usize>(
    flows: &Lanes<ROWS>,
    pulls: &Lanes<ROWS>,
    share: f64,
    known: f64,
) -> [Lanes<ROWS>; 2] {
    let [mut rare, mut common] = [Lanes([0.0; _]); 2];
    for row in 0..ROWS {
        rare.0[row] = flows.0[row] * (known * pulls.0[row] + share);
        common.0[row] = flows.0[row] - rare.0[row];
    }
    [rare, common]
}

#[inline(always)]
fn join<const ROWS: usize>(
    cells: &mut Lanes<ROWS>,
    pulls: &Lanes<ROWS>,
    [share, known, slope]: [f64; 3],
    rare: &Lanes<ROWS>,
    common: &Lanes<ROWS>,
    sums: &mut Lanes<ROWS>,
) {
    for row in 0..ROWS {
        let gap = rare.0[row] - common.0[row];
        sums.0[row] += cells.0[row] * slope * gap;
        cells.0[row] = common.0[row] + (known * pulls.0[row] + share) * gap;
    }
}

#[inline(always)]
fn add_products<const ROWS: usize>(sums: &mut Lanes<ROWS>, a: &Lanes<ROWS>, b: &Lanes<ROWS>) {
    for row in 0..ROWS {
        sums.0[row] += a.0[row] * b.0[row];
    }
}
