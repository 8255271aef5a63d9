//! Packing several features into one byte, so that one histogram update serves them all.
//!
//! A byte numbers the combinations of their bins that occur. That joins features with few bins, and
//! bundles features that exclude each other, such as one-hot columns, which have few combinations
//! however many they are. Each feature's own sums are recovered exactly from the joint ones.

use super::cuts::BYTE_BINS;
use super::{Binning, Cuts};
use crate::gradient::Pair;
use crate::kernels::store::{Buffer, Store};
use crate::{Result, Threads};

/// Features are joined in lots of this many, a lot to a thread.
const LOT: usize = 64;
/// Each code costs a step at every node, which only the updates saved on so many rows repay…
const ROWS_PER_CODE: usize = 64;
/// …but each column has a cost of its own, which is about that of so many codes.
const FREE_CODES: usize = 16;

/// A code for each row, which gives the bin of each member.
pub struct ByteColumn {
    pub codes: Buffer<u8>,
    pub code_count: usize,
    pub members: Vec<Member>,
    /// Whether the codes are simply the bins of one feature, and those are ordered.
    pub is_plain: bool,
}

/// One of the features in a byte.
pub struct Member {
    pub feature: usize,
    pub(super) bin_of_code: Vec<u8>,
    /// The bin that most codes give. Its sum is found by subtraction.
    pub usual_bin: u32,
    /// The other bins, ascending.
    pub bins: Vec<u32>,
    /// Each code that gives one of `bins`, with that bin's position. Ascending by position.
    terms: Vec<(u8, u8)>,
}

impl Member {
    fn new(feature: usize, bin_of_code: Vec<u8>) -> Self {
        let mut codes: Vec<u8> = (0..bin_of_code.len()).map(|code| code as u8).collect();
        let bin = |code: &u8| bin_of_code[usize::from(*code)];
        codes.sort_by_key(bin);
        let groups = || codes.chunk_by(|a, b| bin(a) == bin(b));
        let usual_bin = groups().max_by_key(|group| group.len()).map_or(0, |group| bin(&group[0]));
        let others = || groups().filter(|group| bin(&group[0]) != usual_bin);
        let bins = others().map(|group| bin(&group[0]).into()).collect();
        let terms =
            others().enumerate().flat_map(|(i, group)| group.iter().map(move |&c| (c, i as u8)));
        let terms = terms.collect();
        Self { feature, usual_bin: usual_bin.into(), bins, terms, bin_of_code }
    }

    /// Sets `sums` to the sums in `bins`, given the running sums by code.
    #[inline(always)]
    pub fn sums(&self, running: &[Pair], sums: &mut Vec<Pair>) {
        sums.resize(self.bins.len(), Pair::ZERO);
        let (sums, mut sum) = (sums.as_mut_slice(), Pair::ZERO);
        // A bin's last term leaves it the sum so far, which needs no branch.
        for &(code, position) in &self.terms {
            let before = code.checked_sub(1).map_or(Pair::ZERO, |code| running[usize::from(code)]);
            sum += running[usize::from(code)] - before;
            sums[usize::from(position)] = sum;
        }
        (1..sums.len()).rev().for_each(|i| sums[i] = sums[i] - sums[i - 1]);
    }
}

/// A column that features are still being added to.
struct Open {
    codes: Buffer<u8>,
    /// Each feature, with its bin for each code.
    members: Vec<(usize, Vec<u8>)>,
}

impl Open {
    fn new(feature: usize, codes: Buffer<u8>, bins: usize) -> Self {
        Self { codes, members: vec![(feature, (0..bins).map(|bin| bin as u8).collect())] }
    }

    /// Adds a feature unless that makes too many combinations. `spare` has room for every row.
    fn try_add(&mut self, feature: usize, bins: &[u8], spare: &mut Buffer<u8>) -> bool {
        const NEW: u16 = u16::MAX;
        let most_codes = (bins.len() / ROWS_PER_CODE).clamp(FREE_CODES, BYTE_BINS);
        let width = self.members[0].1.len();
        let most_bin = usize::from(bins.iter().copied().max().unwrap_or(0));
        let mut code_of = vec![NEW; width * (most_bin + 1)];
        let mut combinations: Vec<(u8, u8)> = Vec::new();
        for ((new, &old), &bin) in spare.iter_mut().zip(&*self.codes).zip(bins) {
            let code = &mut code_of[usize::from(bin) * width + usize::from(old)];
            if *code == NEW {
                if combinations.len() == most_codes {
                    return false;
                }
                *code = combinations.len() as u16;
                combinations.push((old, bin));
            }
            *new = *code as u8;
        }
        std::mem::swap(&mut self.codes, spare);
        for (_, bin_of_code) in &mut self.members {
            *bin_of_code =
                combinations.iter().map(|&(old, _)| bin_of_code[usize::from(old)]).collect();
        }
        self.members.push((feature, combinations.iter().map(|&(_, bin)| bin).collect()));
        true
    }

    fn close(self, cuts: &[Cuts]) -> ByteColumn {
        let (first, code_count) = (self.members[0].0, self.members[0].1.len());
        let is_plain = self.members.len() == 1 && cuts[first].binning != Binning::Levels;
        let members = self.members.into_iter().map(|(feature, bins)| Member::new(feature, bins));
        ByteColumn { codes: self.codes, code_count, members: members.collect(), is_plain }
    }
}

/// Packs each `(feature, bins)` into as few columns as one greedy pass finds.
pub fn join(
    mut features: Vec<(usize, Buffer<u8>)>,
    cuts: &[Cuts],
    store: &Store,
    threads: &Threads,
) -> Result<Vec<ByteColumn>> {
    // The sort is stable, which keeps the columns of a one-hot encoding together.
    features.sort_by_key(|&(feature, _)| cuts[feature].bins());
    let work = features.iter().map(|(_, bins)| bins.len()).sum();
    let lots = threads.map(work, features.chunks_mut(LOT), |lot| {
        let (mut columns, mut spare): (Vec<Open>, _) = (Vec::new(), store.zeroed(lot[0].1.len())?);
        for (feature, bins) in lot {
            threads.check()?;
            let (bins, count) = (std::mem::take(bins), cuts[*feature].bins());
            let open = columns.last_mut().filter(|_| count <= BYTE_BINS / 2);
            if !open.is_some_and(|open| open.try_add(*feature, &bins, &mut spare)) {
                columns.push(Open::new(*feature, bins, count));
            }
        }
        Ok(columns.into_iter().map(|open| open.close(cuts)).collect::<Vec<_>>())
    })?;
    Ok(lots.into_iter().flatten().collect())
}
