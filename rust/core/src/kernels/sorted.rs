//! The two passes of the exact finder over a node's rows, in the order of one feature.

use bytemuck::cast;
use fearless_simd::prelude::*;
use fearless_simd::{f64x2, f64x4};

use super::memory::prefetch_range;
use super::scan::run_four;
use crate::gradient::Pair;

/// Marks a new number as one in the child that is moved out.
pub const MOVED: u32 = 1 << 31;
/// The room that each child's order needs past its end.
pub const SLACK: usize = 16;
pub const BOX_ROWS: usize = 32;
const BLOCK: usize = 256;

/// Gives each of `len` rows its number in `renumbered`, and deals them to two children in order.
///
/// The rows are those of `order`, or else of `kept` itself.
#[inline(always)]
pub fn deal<S: Simd>(
    simd: S,
    (order, len): (Option<&[u32]>, usize),
    renumbered: &[u32],
    kept: &mut [u32],
    moved: &mut [u32],
) {
    let (mut block, mut count, width) = ([0; BLOCK], 0, S::u32s::LEN);
    for start in (0..len).step_by(BLOCK) {
        let old = &order.unwrap_or(kept)[start..len.min(start + BLOCK)];
        prefetch_range(old, 2 * BLOCK..3 * BLOCK);
        look_up(old, renumbered, &mut block);
        // The last vector is filled with rows that stay, which land in the slack.
        let end = old.len().next_multiple_of(width);
        block[old.len()..end].iter_mut().for_each(|new| *new = 0);
        for (new, done) in block[..end].chunks_exact(width).zip((start..).step_by(width)) {
            let new = S::u32s::from_slice(simd, new);
            let moves = new.bitcast::<S::i32s>().simd_lt(0);
            new.compress(!moves).store_slice(&mut kept[count..][..width]);
            (new ^ MOVED).compress(moves).store_slice(&mut moved[done - count..][..width]);
            count += width - moves.to_bitmask().count_ones() as usize;
        }
    }
}

/// Out of line, since vector gathers are slower than plain loads on many processors.
#[inline(never)]
fn look_up(indices: &[u32], table: &[u32], found: &mut [u32]) {
    let (groups, rest) = indices.as_chunks::<8>();
    for (found, indices) in found.as_chunks_mut::<8>().0.iter_mut().zip(groups) {
        for i in 0..8 {
            found[i] = table[indices[i] as usize];
        }
    }
    for (found, &index) in found[8 * groups.len()..].iter_mut().zip(rest) {
        *found = table[index as usize];
    }
}

/// Sets `running` to the sums of `sum` and the pairs so far in `order`, and returns the last.
#[inline(always)]
pub fn running_sums(order: &[u32], pairs: &[Pair], mut sum: Pair, running: &mut [Pair]) -> Pair {
    let (groups, rest) = order.as_chunks::<4>();
    let (running_groups, running_rest) = running[..order.len()].as_chunks_mut::<4>();
    for (running, &[a, b, c, d]) in running_groups.iter_mut().zip(groups) {
        let pair = |number: u32| pairs[number as usize];
        *running = run_four(sum, [pair(a), pair(b), pair(c), pair(d)]);
        sum = running[3];
    }
    for (running, &number) in running_rest.iter_mut().zip(rest) {
        sum += pairs[number as usize];
        *running = sum;
    }
    sum
}

/// For each quarter of `order`, the corners of a box around its running sums. Also the last sum.
///
/// This is half the work of the running sums themselves, since the quarters do not wait for each
/// other and nothing is stored.
#[inline(always)]
pub fn boxes<S: Simd>(
    simd: S,
    order: &[[u32; BOX_ROWS]; 4],
    pairs: &[Pair],
    mut sum: Pair,
) -> ([[Pair; 4]; 4], Pair) {
    // The processor does not foresee four streams this short.
    prefetch_range(order.as_flattened(), 12 * BOX_ROWS..16 * BOX_ROWS);
    // A vector holds the pairs of two quarters.
    let [mut sums, mut lows, mut highs] = [[f64x4::splat(simd, 0.0); 2]; 3];
    for i in 0..BOX_ROWS {
        for half in 0..2 {
            let a = f64x2::load_array(simd, cast(pairs[order[2 * half][i] as usize]));
            let b = f64x2::load_array(simd, cast(pairs[order[2 * half + 1][i] as usize]));
            sums[half] += a.combine(b);
            (lows[half], highs[half]) = (lows[half].min(sums[half]), highs[half].max(sums[half]));
        }
    }
    let by_quarter = |[a, b]: [f64x4<S>; 2]| cast::<_, [Pair; 4]>([a.to_array(), b.to_array()]);
    let (sums, lows, highs) = (by_quarter(sums), by_quarter(lows), by_quarter(highs));
    let mut corners = [[Pair::ZERO; 4]; 4];
    for (quarter, corners) in corners.iter_mut().enumerate() {
        let (low, high) = (sum + lows[quarter], sum + highs[quarter]);
        *corners = [low, Pair { h: high.h, ..low }, Pair { h: low.h, ..high }, high];
        sum += sums[quarter];
    }
    (corners, sum)
}
