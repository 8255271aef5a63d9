//! `exp` and `log`, free of branches and the same to the bit on every platform.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
const LN_2_HIGH: f64 = 6.931_471_803_691_238e-1;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;

/// Adding this, 1.5 × 2⁵², rounds a float to an integer and leaves that in the sum's low bits.
pub const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// 1/2!, 1/3!, … 1/13!.
const EXP_SERIES: [f64; 12] = {
    let (mut series, mut factorial, mut i) = ([0.0; 12], 1.0, 0);
    while i < 12 {
        factorial *= (i + 2) as f64;
        series[i] = 1.0 / factorial;
        i += 1;
    }
    series
};

/// 2/3, 2/5, … 2/21.
const LOG_SERIES: [f64; 10] = {
    let (mut series, mut i) = ([0.0; 10], 0);
    while i < 10 {
        series[i] = 2.0 / (2 * i + 3) as f64;
        i += 1;
    }
    series
};

/// A polynomial of an even number of terms, as two half-length chains that run side by side.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: &[f64; N]) -> f64 {
    let square = x * x;
    let (mut even, mut odd) = (coefficients[N - 2], coefficients[N - 1]);
    for i in (0..N / 2 - 1).rev() {
        even = even * square + coefficients[2 * i];
        odd = odd * square + coefficients[2 * i + 1];
    }
    even + odd * x
}

/// 2ᵏ, given `k + ROUNDER`.
#[inline(always)]
fn power_of_two(shifted: f64) -> f64 {
    f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// eˣ, as 2ᵏ·eʳ with |r| ≤ ln 2 / 2.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-746.0, 710.0);
    let k = (x * LOG2_E + ROUNDER) - ROUNDER;
    let r = (x - k * LN_2_HIGH) - k * LN_2_LOW;
    let exp_r = 1.0 + (r + r * r * polynomial(r, &EXP_SERIES));
    // 2ᵏ comes in two halves, so that overflow and subnormal results come out right.
    let half = k * 0.5 + ROUNDER;
    exp_r * power_of_two(half) * power_of_two(k - (half - ROUNDER) + ROUNDER)
}

/// ln x, as k·ln 2 + 2·atanh((m − 1)/(m + 1)) with x = 2ᵏ·m and √½ ≤ m < √2.
#[inline(always)]
pub fn log(x: f64) -> f64 {
    const LEAST_M: u64 = FRAC_1_SQRT_2.to_bits();
    const TWO_TO_54: f64 = (1u64 << 54) as f64;
    let (normal, lifted) = if x < f64::MIN_POSITIVE { (x * TWO_TO_54, 54.0) } else { (x, 0.0) };
    let bits = normal.to_bits().wrapping_add(1f64.to_bits() - LEAST_M);
    let k = f64::from_bits(ROUNDER.to_bits() + (bits >> 52)) - ROUNDER - (1023.0 + lifted);
    let f = f64::from_bits((bits & ((1 << 52) - 1)) + LEAST_M) - 1.0;
    let s = f / (2.0 + f);
    let log_m = f - s * (f - s * s * polynomial(s * s, &LOG_SERIES));
    let special = if x == 0.0 { f64::NEG_INFINITY } else if x > 0.0 { x } else { f64::NAN };
    if x > 0.0 && x < f64::INFINITY { k * LN_2_HIGH + (log_m + k * LN_2_LOW) } else { special }
}
