//! Fixed point, held in floats.
//!
//! Float addition rounds, so its result depends on the order, and the order depends on threads.
//! But whole multiples of one power of two add exactly, while their sum stays under 2⁵³ steps.
//! So gradients are rounded to such a grid first. Sums are then integers in all but name: the same
//! in any order, and a sibling's histogram is exactly its parent's less its own.

use super::Pair;
use crate::kernels::math::ROUNDER;

/// A value of fewer steps than this has lost too many digits.
const FAINT_STEPS: f64 = 64.0;
/// A gradient with at least this share of its Hessian's steps is about as sharp as that.
const COMPARABLE: f64 = 1.0 / 16.0;
/// Keeps steps, and their products, clear of subnormal floats.
const LEAST_STEP: f64 = 1e-150;

/// The power of two that gradients are multiples of, and the one that Hessians are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub step: Pair,
    /// A float so large that its last bit is one step.
    pub rounder: Pair,
}

impl Grid {
    /// Leaves values as they are.
    pub const NONE: Self = Self { step: Pair::ZERO, rounder: Pair::ZERO };

    /// The finest grid on which `largest` is less than `steps` steps.
    pub fn spanning(largest: Pair, steps: f64) -> Self {
        let step = |largest: f64| {
            let exponent = (largest / steps).max(LEAST_STEP).to_bits() >> 52;
            f64::from_bits((exponent + 1) << 52)
        };
        Self::with_step(Pair { g: step(largest.g), h: step(largest.h) })
    }

    /// The finest grid on which any sum of `rows` values up to `largest` is exact.
    pub fn wide(largest: Pair, rows: usize) -> Self {
        Self::spanning(largest, 2f64.powi(52) / rows.max(2) as f64)
    }

    /// This grid, made coarser where it is finer than `other`.
    pub fn no_finer_than(self, other: Self) -> Self {
        Self::with_step(self.step.largest(other.step))
    }

    fn with_step(step: Pair) -> Self {
        Self { step, rounder: Pair { g: step.g * ROUNDER, h: step.h * ROUNDER } }
    }

    /// The nearest point of the grid.
    #[inline(always)]
    pub fn round(&self, pair: Pair) -> Pair {
        (pair + self.rounder) - self.rounder
    }

    /// A test of whether rounding would leave a pair's gradient, and its Hessian, too few digits.
    ///
    /// Rows that are already well classified have tiny Hessians, and gradients to match. They need
    /// no digits if the rounding of all `rows` Hessians together is less than `damping`: what the
    /// regularisation adds to a node or demands of it.
    pub fn blur_test(
        &self,
        rows: usize,
        damping: f64,
    ) -> impl Fn(Pair) -> [bool; 2] + Copy + use<> {
        let is_damped = rows as f64 * self.step.h / 2.0 <= damping;
        let faint = Pair { g: FAINT_STEPS * self.step.g, h: FAINT_STEPS * self.step.h };
        let least_ratio = COMPARABLE * self.step.g / self.step.h;
        #[inline(always)]
        move |Pair { g, h }| {
            let is_excused = is_damped & (g.abs() >= least_ratio * h);
            [
                (g != 0.0) & (g.abs() < faint.g) & !is_excused,
                (h != 0.0) & (h < faint.h) & !is_damped,
            ]
        }
    }
}
