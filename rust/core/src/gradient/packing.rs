//! A gradient and a Hessian in one integer, so that a histogram update is a single add.
//!
//! Each has 17 bits, on a grid set by the bulk of the rows. A row that is too large for that grid,
//! or so small that it would be blurred, is not packed, and is summed at full width instead. So
//! the choice of grid decides how fast a tree grows, but no row is rounded away.

use std::ops::AddAssign;

use bytemuck::Zeroable;

use super::{Grid, Pair};
use crate::kernels::math::ROUNDER;
use crate::kernels::vectorized;
use crate::random::spread_sample;

const MOST_STEPS: f64 = ((1 << 17) - 1) as f64;
const SAMPLE_ROWS: usize = 256;
/// The grid reaches this many times the 98th percentile: past a normal distribution's tail.
const HEADROOM: f64 = 4.0;

/// Steps of gradient in the high half, signed, and steps of Hessian in the low half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Zeroable)]
#[repr(transparent)]
pub struct Packed(u64);

impl Packed {
    pub const ZERO: Self = Self(0);
    /// Stands for a row that cannot be packed.
    pub const UNFIT: Self = Self(u64::MAX);
    /// How many can be added before a half could overflow.
    pub const MOST_ADDED: usize = 1 << 14;
}

impl AddAssign for Packed {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(other.0);
    }
}

/// How one tree's gradients are packed.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    grid: Grid,
    rows: usize,
    damping: f64,
}

impl Packing {
    /// Fits the grid to the bulk of `pairs`. Its points are also points of `wide`, so that packed
    /// and unpacked rows add up exactly.
    pub fn new(pairs: &[Pair], largest: Pair, wide: Grid, damping: f64) -> Self {
        let sample: Vec<Pair> = spread_sample(pairs.len(), SAMPLE_ROWS).map(|r| pairs[r]).collect();
        let reach = |part: fn(&Pair) -> f64| {
            let mut sizes: Vec<f64> = sample.iter().map(|pair| part(pair).abs()).collect();
            let percentile = sizes.select_nth_unstable_by(sample.len() * 49 / 50, f64::total_cmp).1;
            part(&largest).min(HEADROOM * *percentile)
        };
        let reach = Pair { g: reach(|pair| pair.g), h: reach(|pair| pair.h) };
        let grid = Grid::spanning(reach, MOST_STEPS).no_finer_than(wide);
        Self { grid, rows: pairs.len(), damping }
    }

    /// Packs each pair, or marks it [`Packed::UNFIT`].
    pub fn pack(&self, pairs: &[Pair], packed: &mut [Packed]) {
        let Grid { step, rounder } = self.grid;
        let most = Pair { g: MOST_STEPS * step.g, h: MOST_STEPS * step.h };
        let is_blurred = self.grid.blur_test(self.rows, self.damping);
        vectorized!(for (packed, &pair) in packed.iter_mut().zip(pairs) {
            // Adding the rounder leaves the number of steps in the low bits.
            let Pair { g, h } = pair + rounder;
            let halves = (g.to_bits() << 32) | (h.to_bits() & 0xffff_ffff);
            let fits = (pair.g.abs() <= most.g) & (pair.h <= most.h) & !is_blurred(pair);
            *packed = if fits { Packed(halves) } else { Packed::UNFIT };
        });
    }

    /// The pair that a sum of packed rows stands for.
    #[inline(always)]
    pub fn unpack(&self, sum: Packed) -> Pair {
        const SIGN: u64 = 1 << 31;
        // A half placed in the rounder's low bits becomes a float without a conversion.
        let lift = |half: u64| f64::from_bits(ROUNDER.to_bits() | half);
        let g = lift((sum.0 >> 32) ^ SIGN) - lift(SIGN);
        let h = lift(sum.0 & 0xffff_ffff) - ROUNDER;
        Pair { g: g * self.grid.step.g, h: h * self.grid.step.h }
    }
}
