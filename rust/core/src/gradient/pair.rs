//! The gradient and Hessian of a row, or their sums over rows.

use std::ops::{Add, AddAssign, Sub};

use bytemuck::{Pod, Zeroable};

use crate::{Result, Share};

/// The loss's first and second derivative with respect to the margin.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Pair {
    pub g: f64,
    pub h: f64,
}

impl Pair {
    pub const ZERO: Self = Self { g: 0.0, h: 0.0 };

    #[inline(always)]
    pub fn is_zero(&self) -> bool {
        (self.g == 0.0) & (self.h == 0.0)
    }

    /// The larger magnitude of each part. NaN wins, and a negative Hessian wins and stays negative.
    #[inline(always)]
    pub fn largest(self, other: Self) -> Self {
        let larger = |a: f64, b: f64| f64::from_bits(a.to_bits().max(b.to_bits()));
        Self { g: larger(self.g.abs(), other.g.abs()), h: larger(self.h, other.h) }
    }

    /// The [`Self::largest`] of every process's pairs in each position.
    pub fn largest_of_all(pairs: Vec<Self>, share: &Share) -> Result<Vec<Self>> {
        share.pool_each(pairs, |ours, &theirs| *ours = ours.largest(theirs))
    }
}

impl Add for Pair {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { g: self.g + other.g, h: self.h + other.h }
    }
}

impl Sub for Pair {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { g: self.g - other.g, h: self.h - other.h }
    }
}

impl AddAssign for Pair {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
