//! Stable partition without branches.
//!
//! Each item is written to both sides, and only the side that it belongs to advances.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x8};

pub const MARKED_AT_ONCE: usize = 512;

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
/// `mark` sets 1 for each of some items that goes left, and else 0. `spare` must be as long as `items`.
#[inline(always)]
pub fn partition_marked<S: Simd>(
    simd: S,
    items: &mut [u16],
    spare: &mut [u16],
    mark: impl Fn(&[u16], &mut [u8]),
) -> usize {
    let mut sides = Sides { items, spare, done: 0, lefts: 0 };
    let mut marks = [0; MARKED_AT_ONCE];
    while sides.done < sides.items.len() {
        let marks = &mut marks[..(sides.items.len() - sides.done).min(MARKED_AT_ONCE)];
        mark(&sides.items[sides.done..][..marks.len()], marks);
        let (groups, rest) = marks.as_chunks();
        for marks in groups {
            let masks = u8x16::load_array_ref(simd, marks).simd_eq(1).to_bitmask() as usize;
            sides.place_eight(simd, masks & 0xff);
            sides.place_eight(simd, masks >> 8 & 0xff);
        }
        for &mark in rest {
            sides.place_one(mark == 1);
        }
    }
    sides.finish()
}

/// A partition in progress. Lefts gather at the front of `items`, and rights in `spare`.
struct Sides<'a> {
    items: &'a mut [u16],
    spare: &'a mut [u16],
    done: usize,
    lefts: usize,
}

impl Sides<'_> {
    #[inline(always)]
    fn place_one(&mut self, goes_left: bool) {
        let item = self.items[self.done];
        self.items[self.lefts] = item;
        self.spare[self.done - self.lefts] = item;
        self.lefts += usize::from(goes_left);
        self.done += 1;
    }

    #[inline(always)]
    fn finish(self) -> usize {
        self.items[self.lefts..].copy_from_slice(&self.spare[..self.done - self.lefts]);
        self.lefts
    }

    #[inline(always)]
    fn place_eight<S: Simd>(&mut self, simd: S, mask: usize) {
        let (done, lefts) = (self.done, self.lefts);
        let lanes = u16x8::from_slice(simd, &self.items[done..][..8]);
        gather_set_lanes(lanes, mask).store_slice(&mut self.items[lefts..][..8]);
        gather_set_lanes(lanes, mask ^ 0xff).store_slice(&mut self.spare[done - lefts..][..8]);
        self.lefts += mask.count_ones() as usize;
        self.done += 8;
    }
}

#[inline(always)]
fn gather_set_lanes<S: Simd>(lanes: u16x8<S>, mask: usize) -> u16x8<S> {
    lanes.swizzle_dyn_within_blocks(u8x16::load_array_ref(lanes.simd, &GATHER_SET_LANES[mask]))
}
