//! Turning byte columns into rows.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::vectorized;

const LANES: usize = 16;

/// Fills `by_row` with the columns' rows from `start` on, `stride` bytes each: 8, 16 or 32.
pub fn transpose(columns: &[&[u8]], start: usize, stride: usize, by_row: &mut [u8]) {
    let (whole, rest) = by_row.split_at_mut(by_row.len() - by_row.len() % (LANES * stride));
    vectorized!(simd => match stride {
        8 => transpose_blocks::<_, 8>(simd, columns, start, whole),
        16 => transpose_blocks::<_, 16>(simd, columns, start, whole),
        _ => transpose_blocks::<_, 32>(simd, columns, start, whole),
    });
    for (bytes, row) in rest.chunks_mut(stride).zip(start + whole.len() / stride..) {
        bytes.iter_mut().zip(columns).for_each(|(byte, column)| *byte = column[row]);
    }
}

/// A perfect shuffle rotates the bits of each byte's position by one. So log₂ `STRIDE` of them
/// move the column's bits from the top to the bottom.
#[inline(always)]
fn transpose_blocks<S: Simd, const STRIDE: usize>(
    simd: S,
    columns: &[&[u8]],
    start: usize,
    by_row: &mut [u8],
) {
    let columns: [_; STRIDE] = std::array::from_fn(|i| &columns[i.min(columns.len() - 1)][start..]);
    for (block, out) in by_row.chunks_exact_mut(LANES * STRIDE).enumerate() {
        let mut vectors = [u8x16::splat(simd, 0); STRIDE];
        for (vector, column) in vectors.iter_mut().zip(columns) {
            *vector = u8x16::from_slice(simd, &column[block * LANES..][..LANES]);
        }
        for _ in 0..STRIDE.ilog2() {
            let before = vectors;
            for i in 0..STRIDE / 2 {
                vectors[2 * i] = before[i].zip_low(before[i + STRIDE / 2]);
                vectors[2 * i + 1] = before[i].zip_high(before[i + STRIDE / 2]);
            }
        }
        for (vector, out) in vectors.iter().zip(out.chunks_exact_mut(LANES)) {
            vector.store_slice(out);
        }
    }
}
