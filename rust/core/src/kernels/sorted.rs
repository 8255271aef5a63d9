//! The two passes of the exact finder over a node's rows, in the order of one feature.

use fearless_simd::prelude::*;

use crate::gradient::Pair;

/// Marks a new number as one in the child that is moved out.
pub const MOVED: u32 = 1 << 31;
/// The room that each child's order needs past its end.
pub const SLACK: usize = 16;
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
        *running = super::scan::run_four(sum, [pair(a), pair(b), pair(c), pair(d)]);
        sum = running[3];
    }
    for (running, &number) in running_rest.iter_mut().zip(rest) {
        sum += pairs[number as usize];
        *running = sum;
    }
    sum
}
