//! The splits that one feature offers, as the sums of their left children.

use std::ops::Range;

use super::categories::{self, Grouping};
use crate::Result;
use crate::data::{Binning, Cuts};
use crate::gradient::Pair;
use crate::kernels::memory::grow_to;
use crate::kernels::scan::suffix_complements;
use crate::kernels::search::gallop;
use crate::model::Test;
use crate::random::Key;

/// What a finder knows of one feature in one node.
#[derive(Clone, Copy)]
pub enum Sums<'a> {
    /// A running sum for each of the listed bins, or else for every bin.
    Running(&'a [Pair], Option<&'a [u32]>),
    ByBin(ByBin<'a>),
}

impl Sums<'_> {
    /// How many times [`Self::for_each`] visits.
    pub fn most_bins(self) -> usize {
        match self {
            Self::ByBin(by_bin) => by_bin.cells.len() + 1,
            Self::Running(running, _) => running.len(),
        }
    }

    /// Calls `visit` with each bin and its own sum.
    #[inline(always)]
    pub fn for_each(self, total: Pair, mut visit: impl FnMut(u32, Pair)) {
        match self {
            Self::ByBin(by_bin) => by_bin.for_each(total, visit),
            Self::Running(running, bins) => {
                let mut before = Pair::ZERO;
                for (i, &sum) in running.iter().enumerate() {
                    visit(bins.map_or(i as u32, |bins| bins[i]), sum - before);
                    before = sum;
                }
            }
        }
    }
}

/// The sums in some bins. Any other rows are in the usual bin, which is not among these.
#[derive(Clone, Copy)]
pub struct ByBin<'a> {
    /// Ascending; each is `first_cell` plus a bin.
    pub cells: &'a [u32],
    pub first_cell: u32,
    pub sums: &'a [Pair],
    pub usual_bin: u32,
}

impl ByBin<'_> {
    /// Calls `visit` with each bin and its sum, the usual one last.
    #[inline(always)]
    pub fn for_each(self, total: Pair, mut visit: impl FnMut(u32, Pair)) {
        let mut usual = total;
        for (cell, &sum) in self.cells.iter().zip(self.sums) {
            usual = usual - sum;
            visit(cell - self.first_cell, sum);
        }
        visit(self.usual_bin, usual);
    }

    /// How many of the cells come before the usual bin.
    #[inline(always)]
    fn below_usual(self) -> usize {
        gallop(self.cells, |&cell| cell < self.first_cell + self.usual_bin)
    }

    /// The bin at a position among the cells and the usual bin together.
    #[inline(always)]
    fn bin(self, position: usize) -> u32 {
        match position.cmp(&self.below_usual()) {
            std::cmp::Ordering::Less => self.cells[position] - self.first_cell,
            std::cmp::Ordering::Equal => self.usual_bin,
            std::cmp::Ordering::Greater => self.cells[position - 1] - self.first_cell,
        }
    }

    /// Fills `running`, which is one longer than the cells. Sums run up to the usual bin and down
    /// from the total to it, so its own is never needed.
    #[inline(always)]
    fn run(self, total: Pair, running: &mut [Pair]) {
        let below = self.below_usual();
        let (lower, upper) = running.split_at_mut(below);
        let mut sum = Pair::ZERO;
        for (running, &cell) in lower.iter_mut().zip(self.sums) {
            sum += cell;
            *running = sum;
        }
        suffix_complements(&self.sums[below..], total, upper);
    }
}

/// Room to work in, kept from one feature to the next.
#[derive(Default)]
pub struct Scratch {
    lefts: Vec<Pair>,
    levels: categories::Room,
}

/// One feature of one node, ready to be searched.
pub struct Candidates<'a> {
    /// Each candidate's left child.
    pub lefts: &'a [Pair],
    /// The rows whose value is missing, if every left child includes them; otherwise zero.
    pub missing: Pair,
    meaning: Meaning<'a>,
    /// The left children before any were left out.
    all: &'a [Pair],
    /// The position of `lefts` among those.
    pub first: usize,
}

enum Meaning<'a> {
    /// Candidate `i` cuts after the `i`-th bin of these.
    Thresholds(Sums<'a>),
    Levels(Grouping<'a>),
}

/// A candidate, in the terms of a rule.
pub struct Choice {
    pub test: Test,
    pub left: Pair,
    /// `None` if the node has no missing values.
    pub missing_left: Option<bool>,
}

impl<'a> Candidates<'a> {
    #[inline(always)]
    pub fn new(
        sums: Sums<'a>,
        cuts: &Cuts,
        total: Pair,
        rules: &categories::Rules,
        scratch: &'a mut Scratch,
    ) -> Result<Self> {
        let (Sums::ByBin(by_bin), Binning::Levels) = (sums, cuts.binning) else {
            return Self::of_thresholds(sums, cuts, total, scratch);
        };
        let Scratch { lefts, levels } = scratch;
        let grouping = rules.group(by_bin, cuts, total, levels, lefts)?;
        Ok(Self::of(lefts, Pair::ZERO, Meaning::Levels(grouping)))
    }

    /// The same candidates, with another channel's sums in the same bins.
    pub fn alike(
        &self,
        sums: Sums<'a>,
        cuts: &Cuts,
        total: Pair,
        scratch: &'a mut Scratch,
    ) -> Result<Self> {
        let (Sums::ByBin(by_bin), &Meaning::Levels(grouping)) = (sums, &self.meaning) else {
            return Self::of_thresholds(sums, cuts, total, scratch);
        };
        let grouping = grouping.for_channel(by_bin, total, &mut scratch.lefts);
        Ok(Self::of(&scratch.lefts, Pair::ZERO, Meaning::Levels(grouping)))
    }

    #[inline(always)]
    fn of_thresholds(
        sums: Sums<'a>,
        cuts: &Cuts,
        total: Pair,
        scratch: &'a mut Scratch,
    ) -> Result<Self> {
        let (lefts, first_bin) = match sums {
            Sums::Running(running, bins) => (running, bins.map_or(0, |bins| bins[0])),
            Sums::ByBin(by_bin) => {
                let running = grow_to(&mut scratch.lefts, by_bin.cells.len() + 1)?;
                by_bin.run(total, running);
                (&*running, if cuts.has_missing { by_bin.bin(0) } else { 0 })
            }
        };
        let missing = if cuts.has_missing && first_bin == 0 { lefts[0] } else { Pair::ZERO };
        Ok(Self::of(lefts, missing, Meaning::Thresholds(sums)))
    }

    #[inline(always)]
    fn of(lefts: &'a [Pair], missing: Pair, meaning: Meaning<'a>) -> Self {
        Self { lefts, missing, meaning, all: lefts, first: 0 }
    }

    /// The position of one candidate: the cut beside a row that is drawn by its Hessian.
    ///
    /// A draw among the bins would depend on whether a finder lists the empty ones.
    #[inline(always)]
    pub fn draw(&self, key: Key, total: Pair) -> Range<usize> {
        let count = self.all.len();
        let first_above = |h: f64| self.all.partition_point(|left| left.h <= h);
        let position = match self.meaning {
            Meaning::Levels(grouping) if grouping.is_one_hot() => return 0..count,
            _ => first_above(key.share() * total.h),
        };
        // No cut comes after the last value, so its rows draw the one before it.
        let is_last = self.all.get(position).is_none_or(|left| left.h >= total.h);
        let position = match position.checked_sub(1) {
            Some(before) if is_last => first_above(self.all[before].h.next_down()),
            _ => position,
        };
        position..count.min(position + 1)
    }

    /// Leaves out all but these candidates.
    #[inline(always)]
    pub fn keep(&mut self, positions: Range<usize>) {
        (self.first, self.lefts) = (positions.start, &self.all[positions]);
    }

    /// The candidates that can send the missing rows right. A cut after the last value would only
    /// mirror the cut before the first.
    #[inline(always)]
    pub fn lefts_with_missing_right(&self) -> &'a [Pair] {
        let whole = self.lefts.iter().rev().take_while(|&sum| Some(sum) == self.all.last()).count();
        &self.lefts[..self.lefts.len() - whole]
    }

    /// The candidate at `position`, with the missing rows on the given side.
    pub fn choose(&self, position: usize, missing_right: bool, cuts: &Cuts, total: Pair) -> Choice {
        let (left, position) = (self.lefts[position], self.first + position);
        let sums = match &self.meaning {
            Meaning::Levels(grouping) => return grouping.choose(position, left, total),
            Meaning::Thresholds(sums) => sums,
        };
        let bin = |position: usize| match sums {
            Sums::Running(_, bins) => bins.map_or(position, |bins| bins[position] as usize),
            Sums::ByBin(by_bin) => by_bin.bin(position) as usize,
        };
        let next_occupied =
            position + self.all[position..].iter().take_while(|&&sum| sum == left).count();
        let threshold = cuts.threshold(bin(position), bin(next_occupied.min(self.all.len() - 1)));
        let missing_left = (!self.missing.is_zero()).then_some(!missing_right);
        let deducted = if missing_right { self.missing } else { Pair::ZERO };
        Choice { test: Test::Below(threshold), left: left - deducted, missing_left }
    }
}
