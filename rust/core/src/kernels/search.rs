//! Searching sorted lists.

/// Searches that run side by side, so that one's load overlaps another's.
const LANES: usize = 8;

/// At most 255 ascending floats, laid out for a search without branches or bounds checks.
pub struct SearchTable {
    /// Entry 0 is unused, so that entry `i` is the `i`-th edge. The padding is NaN, which no
    /// value reaches.
    edges: Box<[f64; 256]>,
    first_step: u8,
}

impl SearchTable {
    pub fn new(sorted: &[f64]) -> Self {
        let mut edges = Box::new([f64::NAN; 256]);
        edges[1..=sorted.len()].copy_from_slice(sorted);
        Self { edges, first_step: 1 << sorted.len().max(1).ilog2() }
    }

    /// Counts, for each value, the edges that are not above it. NaN counts none.
    pub fn count_at_most(&self, values: &[f64], counts: &mut [u8]) {
        let (groups, last_values) = values.as_chunks::<LANES>();
        let (count_groups, last_counts) = counts.as_chunks_mut::<LANES>();
        for (group, counts) in groups.iter().zip(count_groups) {
            *counts = self.search(group);
        }
        for (&value, count) in last_values.iter().zip(last_counts) {
            [*count] = self.search(&[value]);
        }
    }

    #[inline(always)]
    fn search<const N: usize>(&self, values: &[f64; N]) -> [u8; N] {
        let mut counts = [0; N];
        let mut step = usize::from(self.first_step);
        while step > 0 {
            for (count, &value) in counts.iter_mut().zip(values) {
                let further = (*count + step) % 256;
                *count =
                    std::hint::select_unpredictable(self.edges[further] <= value, further, *count);
            }
            step /= 2;
        }
        counts.map(|count| count as u8)
    }
}

/// `partition_point`, at a cost that grows with the answer and not with the list.
#[inline(always)]
pub fn gallop<T>(sorted: &[T], is_before: impl Fn(&T) -> bool) -> usize {
    let (mut start, mut step) = (0, 1);
    while sorted.get(start + step - 1).is_some_and(&is_before) {
        start += step;
        step *= 2;
    }
    start + sorted[start..sorted.len().min(start + step - 1)].partition_point(is_before)
}
