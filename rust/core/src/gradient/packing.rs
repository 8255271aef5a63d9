//! A gradient and a Hessian in one integer, so that a histogram update is a single add.
//!
//! Each has 17 bits, on a grid set by the bulk of the rows. A row that is too large for that grid,
//! or so small that it would be blurred, is not packed, and is summed at full width instead. So
//! the choice of grid decides how fast a tree grows, but no row is rounded away.

use std::convert::identity;
use std::ops::AddAssign;

use bytemuck::{Zeroable, cast};
use fearless_simd::prelude::*;
use fearless_simd::{f64x2, u32x4, u64x2};

use super::{Grid, Pair};
use crate::kernels::vectorized;
use crate::{Result, Share};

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
    pub fn new(
        pairs: &[Pair],
        share: &Share,
        largest: Pair,
        wide: Grid,
        damping: f64,
    ) -> Result<Self> {
        let sample = share.sample(pairs, SAMPLE_ROWS)?;
        let reach = |part: fn(&Pair) -> f64| {
            let mut sizes: Vec<f64> = sample.iter().map(|pair| part(pair).abs()).collect();
            let percentile = sizes.select_nth_unstable_by(sample.len() * 49 / 50, f64::total_cmp).1;
            part(&largest).min(HEADROOM * *percentile)
        };
        let reach = Pair { g: reach(|pair| pair.g), h: reach(|pair| pair.h) };
        let grid = Grid::spanning(reach, MOST_STEPS).no_finer_than(wide);
        Ok(Self { grid, rows: share.all_rows(), damping })
    }

    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// Packs each pair, or marks it [`Packed::UNFIT`]. Returns whether all of them fit.
    pub fn pack(&self, pairs: &[Pair], packed: &mut [Packed]) -> bool {
        vectorized!(self.pack_all(pairs, packed))
    }

    #[inline(always)]
    fn pack_all(self, pairs: &[Pair], packed: &mut [Packed]) -> bool {
        let Grid { step, rounder } = self.grid;
        let most = Pair { g: MOST_STEPS * step.g, h: MOST_STEPS * step.h };
        let is_blurred = self.grid.blur_test(self.rows, self.damping);
        let mut any_unfit = 0;
        for (packed, &pair) in packed.iter_mut().zip(pairs) {
            // Adding the rounder leaves the number of steps in the low bits.
            let Pair { g, h } = pair + rounder;
            let halves = (g.to_bits() << 32) | (h.to_bits() & 0xffff_ffff);
            let [blurs_g, blurs_h] = is_blurred(pair);
            let is_unfit = (pair.g.abs() > most.g) | (pair.h > most.h) | blurs_g | blurs_h;
            let unfit = u64::from(is_unfit) * Packed::UNFIT.0;
            *packed = Packed(halves | unfit);
            any_unfit |= unfit;
        }
        any_unfit == 0
    }

    /// Adds each packed sum to its wide one, and clears it.
    pub fn move_into(&self, packed: &mut [Packed], wide: &mut [Pair]) {
        vectorized!(simd => self.unpack(simd, packed, wide, identity, #[inline(always)] |old, new| old + new));
    }

    /// Overwrites `wide` with the running sums of `packed`, and clears that.
    pub fn move_running_sums(&self, packed: &mut [Packed], wide: &mut [Pair]) {
        let mut sum = Packed::ZERO;
        let run = move |cell| {
            sum += cell;
            sum
        };
        vectorized!(simd => self.unpack(simd, packed, wide, run, #[inline(always)] |_, new| new));
    }

    #[inline(always)]
    fn unpack<S: Simd>(
        &self,
        simd: S,
        packed: &mut [Packed],
        wide: &mut [Pair],
        mut prepare: impl FnMut(Packed) -> Packed,
        merge: impl Fn(f64x2<S>, f64x2<S>) -> f64x2<S>,
    ) {
        // A half is spliced into the low bits of a rounder, which makes it a float of the right
        // scale with no conversion. The gradient is first made positive by adding a bias.
        const BIAS: u32 = 1 << 31;
        let [_, g, _, h]: [u32; 4] = cast(self.grid.rounder);
        let rounders = u32x4::load_array(simd, [g, h, 0, 0]);
        let zero: f64x2<S> = u32x4::load_array(simd, [BIAS, g, 0, h]).bitcast();
        let packed = &mut packed[..wide.len()];
        for (wide, &packed) in wide.iter_mut().zip(&*packed) {
            let halves =
                u64x2::load_array(simd, [prepare(packed).0.rotate_left(32) ^ u64::from(BIAS), 0]);
            let new = halves.bitcast::<u32x4<S>>().zip_low(rounders).bitcast::<f64x2<S>>() - zero;
            *wide = cast(merge(f64x2::load_array(simd, cast(*wide)), new).to_array());
        }
        packed.fill(Packed::ZERO);
    }
}
