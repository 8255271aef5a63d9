//! Random draws that depend on what is drawn for, never on when.

use crate::kernels::math::log;

/// A point in a tree of random streams, such as seed → round → output → node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(u64);

impl Key {
    pub fn new(seed: u64) -> Self {
        Self(0).child(seed)
    }

    /// The stream numbered `index` under this one (the `SplitMix64` generator).
    #[inline(always)]
    pub fn child(self, index: u64) -> Self {
        let step = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.0.wrapping_add(step);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(bits ^ (bits >> 31))
    }

    /// A number from 0 to `end`, exclusive.
    pub fn below(self, end: u64) -> u64 {
        self.0 % end
    }

    /// A number from 0 to 1, exclusive.
    #[inline(always)]
    pub fn share(self) -> f64 {
        ((self.0 >> 12) as f64 + 0.5) / 2f64.powi(52)
    }

    /// Orders draws without replacement, where this one has the given weight: the least is first.
    pub fn wait(self, weight: f64) -> u64 {
        let uniform = ((self.0 >> 11) + 1) as f64 / 2f64.powi(53);
        (log(uniform) / weight).abs().to_bits()
    }

    /// True with the given probability, which may be above 1.
    #[inline(always)]
    pub fn chance(self, probability: f64) -> bool {
        self.0 < (probability * 2f64.powi(64)) as u64
    }
}

/// At most `count` ascending row numbers: one from each of as many equal stretches of the rows.
///
/// The position within a stretch is random, so that periodic data cannot alias.
pub fn spread_sample(rows: usize, count: usize) -> impl Iterator<Item = usize> {
    let (rows, count) = (rows as u64, count.min(rows) as u64);
    (0..count).map(move |stretch| {
        let (start, end) = (stretch * rows / count, (stretch + 1) * rows / count);
        (start + Key(0).child(stretch).below(end - start)) as usize
    })
}
