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

/// 2/3, 2/5, … 2/25.
const LOG_SERIES: [f64; 12] = {
    let (mut series, mut i) = ([0.0; 12], 0);
    while i < 12 {
        series[i] = 2.0 / (2 * i + 3) as f64;
        i += 1;
    }
    series
};

/// A polynomial, with its terms paired and the pairs paired, so that few operations wait.
#[inline(always)]
fn polynomial(x: f64, coefficients: &[f64; 12]) -> f64 {
    let (x2, c) = (x * x, coefficients);
    let four_terms = |i: usize| (c[i] + c[i + 1] * x) + (c[i + 2] + c[i + 3] * x) * x2;
    let x4 = x2 * x2;
    four_terms(0) + (four_terms(4) + four_terms(8) * x4) * x4
}

/// 2ᵏ, given `k + ROUNDER`.
#[inline(always)]
fn power_of_two(shifted: f64) -> f64 {
    f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// eˣ of each value, as 2ᵏ·eʳ with |r| ≤ ln 2 / 2.
#[inline(always)]
pub fn exp(values: &[f64], out: &mut [f64]) {
    // One long chain of dependent operations would leave the processor waiting, so the work is
    // three short loops.
    const BLOCK: usize = 32;
    let mut powers = [0.0; BLOCK];
    for (values, out) in values.chunks(BLOCK).zip(out.chunks_mut(BLOCK)) {
        for ((&x, k), r) in values.iter().zip(&mut powers).zip(&mut *out) {
            let x = x.clamp(-746.0, 710.0);
            *k = (x * LOG2_E + ROUNDER) - ROUNDER;
            *r = (x - *k * LN_2_HIGH) - *k * LN_2_LOW;
        }
        for r in &mut *out {
            *r += *r * *r * polynomial(*r, &EXP_SERIES);
        }
        for (out, &k) in out.iter_mut().zip(&powers) {
            // 2ᵏ comes in two halves, so that overflow and subnormal results come out right.
            let half = k * 0.5 + ROUNDER;
            *out = (1.0 + *out) * power_of_two(half) * power_of_two(k - (half - ROUNDER) + ROUNDER);
        }
    }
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
    let special = if x == 0.0 {
        f64::NEG_INFINITY
    } else if x > 0.0 {
        x
    } else {
        f64::NAN
    };
    if x > 0.0 && x < f64::INFINITY { k * LN_2_HIGH + (log_m + k * LN_2_LOW) } else { special }
}
