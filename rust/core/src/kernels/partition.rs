//! Stable partition without branches.

/// Moves the items that go left to the front, keeps the order on both sides, and counts the left.
///
/// `spare` must be at least as long as `items`.
#[inline(always)]
pub fn partition<T: Copy>(items: &mut [T], spare: &mut [T], goes_left: impl Fn(T) -> bool) -> usize {
    let spare = &mut spare[..items.len()];
    let mut lefts = 0;
    for i in 0..items.len() {
        // Each item is written to both sides, and only the side that it belongs to advances.
        let item = items[i];
        items[lefts] = item;
        spare[i - lefts] = item;
        lefts += usize::from(goes_left(item));
    }
    let rights = items.len() - lefts;
    items[lefts..].copy_from_slice(&spare[..rights]);
    lefts
}
