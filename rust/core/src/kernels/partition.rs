//! Stable partition without branches.
//!
//! Each item is written to both sides, and only the side that it belongs to advances.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x8};

const KEYS_AHEAD: usize = 256;

/// For each 8-bit mask, the byte shuffle that moves the lanes whose bit is set to the front.
static GATHER_SET_LANES: [[u8; 16]; 256] = {
    let (mut shuffles, mut mask) = ([[0; 16]; 256], 0);
    while mask < 256 {
        let (mut lane, mut moved) = (0, 0);
        while lane < 8 {
            if mask >> lane & 1 == 1 {
                shuffles[mask][2 * moved] = 2 * lane;
                shuffles[mask][2 * moved + 1] = 2 * lane + 1;
                moved += 1;
            }
            lane += 1;
        }
        mask += 1;
    }
    shuffles
};

/// Moves the items that go left to the front, keeps the order on both sides, and counts the left.
///
/// `spare` must be at least as long as `items`.
#[inline(always)]
pub fn partition<T: Copy>(
    items: &mut [T],
    spare: &mut [T],
    goes_left: impl Fn(T) -> bool,
) -> usize {
    finish(items, spare, 0, 0, goes_left)
}

/// [`partition`] by whether an item's key is in a range, sixteen items at a time.
#[inline(always)]
pub fn partition_by_key<S: Simd>(
    simd: S,
    items: &mut [u16],
    spare: &mut [u16],
    key: impl Fn(u16) -> u8,
    left_keys: RangeInclusive<u8>,
) -> usize {
    let (least, most) = (*left_keys.start(), *left_keys.end());
    let (mut done, mut lefts) = (0, 0);
    let mut keys = [0; KEYS_AHEAD];
    while items.len() - done >= 16 {
        // Keys are scattered in memory. In a loop of their own, many loads are in flight at once.
        let keys = &mut keys[..((items.len() - done) / 16 * 16).min(KEYS_AHEAD)];
        for (keys, items) in
            keys.as_chunks_mut::<8>().0.iter_mut().zip(items[done..].as_chunks::<8>().0)
        {
            for i in 0..8 {
                keys[i] = key(items[i]);
            }
        }
        for keys in keys.as_chunks().0 {
            let keys = u8x16::load_array_ref(simd, keys);
            let masks = keys.max(least).min(most).simd_eq(keys).to_bitmask() as usize;
            for mask in [masks & 0xff, masks >> 8 & 0xff] {
                let lanes = u16x8::from_slice(simd, &items[done..done + 8]);
                gather_set_lanes(lanes, mask).store_slice(&mut items[lefts..lefts + 8]);
                gather_set_lanes(lanes, mask ^ 0xff).store_slice(&mut spare[done - lefts..][..8]);
                lefts += mask.count_ones() as usize;
                done += 8;
            }
        }
    }
    finish(items, spare, done, lefts, |item| key(item).wrapping_sub(least) <= most - least)
}

#[inline(always)]
fn gather_set_lanes<S: Simd>(lanes: u16x8<S>, mask: usize) -> u16x8<S> {
    lanes.swizzle_dyn_within_blocks(u8x16::load_array_ref(lanes.simd, &GATHER_SET_LANES[mask]))
}

/// Partitions the items from `done` on, given that `lefts` of the earlier ones went left.
#[inline(always)]
fn finish<T: Copy>(
    items: &mut [T],
    spare: &mut [T],
    done: usize,
    mut lefts: usize,
    goes_left: impl Fn(T) -> bool,
) -> usize {
    for i in done..items.len() {
        let item = items[i];
        items[lefts] = item;
        spare[i - lefts] = item;
        lefts += usize::from(goes_left(item));
    }
    let rights = items.len() - lefts;
    items[lefts..].copy_from_slice(&spare[..rights]);
    lefts
}
