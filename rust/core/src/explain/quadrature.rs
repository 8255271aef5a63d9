//! Gauss-Legendre rules on [0, 1].

use std::f64::consts::PI;

/// The most points that go through a tree together. A longer rule takes several passes.
pub const POINTS: usize = 8;

/// Some points of a rule. Those past `len` have no weight.
#[derive(Clone)]
pub struct Points {
    pub len: usize,
    pub t: [f64; POINTS],
    pub weights: [f64; POINTS],
}

/// The rule of so many points, which is exact for polynomials of less than twice that degree.
pub fn rule(count: usize) -> Vec<Points> {
    let blank = Points { len: 0, t: [0.5; _], weights: [0.0; _] };
    let mut passes = vec![blank; count.div_ceil(POINTS)];
    for number in 0..count {
        let (points, (x, slope)) = (&mut passes[number / POINTS], root(count, number));
        points.t[points.len] = (1.0 - x) / 2.0;
        points.weights[points.len] = 1.0 / ((1.0 - x) * (1.0 + x) * slope * slope);
        points.len += 1;
    }
    passes
}

/// A root of a Legendre polynomial and the slope there, by Newton's method from a close guess.
fn root(degree: usize, number: usize) -> (f64, f64) {
    let mut x = cos(PI * (number as f64 + 0.75) / (degree as f64 + 0.5));
    for _ in 0..4 {
        let (value, slope) = legendre(degree, x);
        x -= value / slope;
    }
    (x, legendre(degree, x).1)
}

/// The value and the slope.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    let (lower, value) = (1..degree).fold((1.0, x), |(lower, value), n| {
        let n = n as f64;
        (value, ((2.0 * n + 1.0) * x * value - n * lower) / (n + 1.0))
    });
    (value, degree as f64 * (lower - x * value) / ((1.0 - x) * (1.0 + x)))
}

/// By its series, for angles up to π: the platform's own differs from machine to machine.
fn cos(angle: f64) -> f64 {
    (1..=16).rev().fold(1.0, |rest, n| 1.0 - rest * angle * angle / f64::from(2 * n * (2 * n - 1)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rule_integrates_every_power_below_twice_its_points() {
        for count in (1..=20).chain([200]) {
            let rule = super::rule(count);
            for power in 0..2 * count as i32 {
                let points = rule.iter().flat_map(|points| points.t.iter().zip(points.weights));
                let integral: f64 = points.map(|(t, weight)| weight * t.powi(power)).sum();
                assert!((integral - 1.0 / f64::from(power + 1)).abs() < 1e-14, "{count}, {power}");
            }
        }
    }
}
