//! Prefix sums of a histogram, and the search through them.

use fearless_simd::prelude::*;

use super::lanes::{Floats, Pairs, for_each_vector};
use crate::gradient::Pair;

/// Replaces each cell by the sum of the cells up to and including it.
#[inline(always)]
pub fn prefix_sums(cells: &mut [Pair]) {
    let mut sum = Pair::ZERO;
    let (groups, rest) = cells.as_chunks_mut::<4>();
    for group in groups {
        *group = run_four(sum, *group);
        sum = group[3];
    }
    for cell in rest {
        sum += *cell;
        *cell = sum;
    }
}

/// Four running sums. They are exact, so they may be regrouped: the last waits only one add for `sum`.
#[inline(always)]
pub fn run_four(sum: Pair, [a, b, c, d]: [Pair; 4]) -> [Pair; 4] {
    let (ab, cd) = (a + b, c + d);
    [sum + a, sum + ab, (sum + ab) + c, sum + (ab + cd)]
}

/// Sets each `complements[i]` to `total` less `cells[i..]`. There is one more of them than cells.
#[inline(always)]
pub fn suffix_complements(cells: &[Pair], total: Pair, complements: &mut [Pair]) {
    let (last, complements) = complements.split_last_mut().expect("one more than the cells");
    *last = total;
    let mut rest = total;
    let (first_cells, groups) = cells.as_rchunks::<2>();
    let (first, complement_groups) = complements.as_rchunks_mut::<2>();
    for (complements, &[a, b]) in complement_groups.iter_mut().zip(groups).rev() {
        *complements = [rest - (a + b), rest - b];
        rest = complements[0];
    }
    if let ([first], &[cell]) = (first, first_cells) {
        *first = rest - cell;
    }
}

/// The greatest merit of any cell, or zero if none is positive. A merit must not be NaN.
#[inline(always)]
pub fn greatest<S: Simd>(simd: S, cells: &[Pair], merit: impl Fn(Pairs<S>) -> Floats<S>) -> f64 {
    let mut best = Floats::<S>::splat(simd, 0.0);
    for_each_vector(
        simd,
        cells,
        #[inline(always)]
        |_, pairs| best = best.max(merit(pairs)),
    );
    best.reduce_max()
}

/// The first cell whose merit is `wanted`.
#[inline(always)]
pub fn position<S: Simd>(
    simd: S,
    cells: &[Pair],
    merit: impl Fn(Pairs<S>) -> Floats<S>,
    wanted: f64,
) -> Option<usize> {
    let mut first = None;
    for_each_vector(
        simd,
        cells,
        #[inline(always)]
        |start, pairs| {
            if first.is_none() {
                let is_wanted = merit(pairs).simd_eq(wanted).to_bitmask();
                if is_wanted != 0 {
                    let lanes = (0..Pairs::<S>::LEN).filter(|lane| is_wanted >> lane & 1 == 1);
                    first = lanes.map(|lane| start + Pairs::<S>::cell_in(lane)).min();
                }
            }
        },
    );
    first
}
