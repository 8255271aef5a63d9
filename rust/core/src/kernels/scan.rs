//! Prefix sums of a histogram, and the search through them.

use crate::gradient::Pair;

/// Replaces each cell by the sum of the cells up to and including it.
#[inline(always)]
pub fn prefix_sums(cells: &mut [Pair]) {
    let mut sum = Pair::ZERO;
    let (groups, rest) = cells.as_chunks_mut::<4>();
    // Sums are exact, so they may be regrouped: only one add in four waits for the running sum.
    for group in groups {
        let [a, b, c, d] = *group;
        let (ab, cd) = (a + b, c + d);
        *group = [sum + a, sum + ab, (sum + ab) + c, sum + (ab + cd)];
        sum = group[3];
    }
    for cell in rest {
        sum += *cell;
        *cell = sum;
    }
}

/// The greatest merit of any cell, or zero if none is positive. A merit must not be NaN.
#[inline(always)]
pub fn greatest(cells: &[Pair], merit: impl Fn(Pair) -> f64) -> f64 {
    // Positive floats order as their bits do, and an integer maximum vectorises.
    let mut best = 0;
    for &cell in cells {
        best = best.max(merit(cell).to_bits() as i64);
    }
    f64::from_bits(best as u64)
}
