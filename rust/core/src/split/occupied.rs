//! A summary as the search sees it: the bins that hold rows, with each channel's limbs added up.

use std::ops::Range;

use super::candidates::{ByBin, Sums};
use super::search::Source;
use super::{Channels, Context};
use crate::Result;
use crate::data::Binning;
use crate::gradient::Pair;
use crate::kernels::memory::reserve;

#[derive(Default)]
pub struct Occupied {
    /// Each feature, how it is binned, and its stretch of `bins`.
    features: Vec<(usize, (Binning, usize, usize))>,
    bins: Vec<u32>,
    channels: Vec<Column>,
    /// The node's sum in each limb.
    totals: Vec<Pair>,
    /// Room for two more sums in each limb.
    room: [Vec<Pair>; 2],
}

#[derive(Default)]
struct Column {
    limbs: Range<usize>,
    /// For each of the bins its own sum if it is a level, and else a running one.
    sums: Vec<Pair>,
}

impl Column {
    #[inline(always)]
    fn add_up(&self, by_limb: &[Pair]) -> Pair {
        by_limb[self.limbs.clone()].iter().fold(Pair::ZERO, |sum, &limb| sum + limb)
    }
}

impl Occupied {
    /// Starts on a node with these sums in its limbs.
    pub fn clear(&mut self, totals: &[Pair], context: &Context) {
        self.features.clear();
        self.bins.clear();
        totals.clone_into(&mut self.totals);
        self.channels.resize_with(context.channels.len(), Column::default);
        let mut end = 0;
        for (column, channel) in self.channels.iter_mut().zip(context.channels) {
            column.sums.clear();
            column.limbs = end..end + channel.limbs.len();
            end = column.limbs.end;
        }
    }

    /// Adds a feature, given (bin, limb, sum) by ascending bin, for all but its unlisted bin.
    pub fn push(
        &mut self,
        feature: usize,
        parts: impl ExactSizeIterator<Item = (u32, usize, Pair)> + Clone,
        context: &Context,
    ) -> Result<()> {
        let Self { bins, channels, totals, room: [unlisted, sums], .. } = self;
        reserve(bins, parts.len() + 1)?;
        channels.iter_mut().try_for_each(|column| reserve(&mut column.sums, parts.len() + 1))?;
        unlisted.clone_from(totals);
        parts.clone().for_each(|(_, limb, sum)| unlisted[limb] = unlisted[limb] - sum);
        let unlisted_bin = context.bins.numbering()?.labels[feature].1;
        let unlisted = unlisted.iter().enumerate().filter(|(_, sum)| !sum.is_zero());
        let all = (parts.clone().take_while(|part| part.0 < unlisted_bin))
            .chain(unlisted.map(|(limb, &sum)| (unlisted_bin, limb, sum)))
            .chain(parts.skip_while(|part| part.0 < unlisted_bin));

        let (binning, start) = (context.bins.cuts[feature].binning, bins.len());
        let mut close_bin = |sums: &mut [Pair]| {
            channels.iter_mut().for_each(|column| column.sums.push(column.add_up(sums)));
            if binning == Binning::Levels {
                sums.fill(Pair::ZERO);
            }
        };
        sums.clear();
        sums.resize(totals.len(), Pair::ZERO);
        all.for_each(|(bin, limb, sum)| {
            if bins[start..].last() != Some(&bin) {
                if bins.len() > start {
                    close_bin(sums);
                }
                bins.push(bin);
            }
            sums[limb] += sum;
        });
        close_bin(sums);
        self.features.push((feature, (binning, start, self.bins.len())));
        Ok(())
    }

    pub fn channels(&self) -> Channels<Channel<'_>> {
        self.channels.iter().map(|column| Channel(self, column)).collect()
    }
}

pub struct Channel<'a>(&'a Occupied, &'a Column);

impl Source for Channel<'_> {
    type Place = (Binning, usize, usize);

    fn features(&self) -> impl Iterator<Item = (usize, Self::Place)> {
        self.0.features.iter().copied()
    }

    fn total(&self) -> Pair {
        self.1.add_up(&self.0.totals)
    }

    fn sums<'s>(&'s self, (binning, start, end): Self::Place, _: &'s mut Vec<Pair>) -> Sums<'s> {
        let (bins, sums) = (&self.0.bins[start..end], &self.1.sums[start..end]);
        if binning != Binning::Levels {
            return Sums::Running(sums, Some(bins));
        }
        let (&usual_bin, cells) = bins.split_last().expect("a listed feature has a bin");
        Sums::ByBin(ByBin { cells, first_cell: 0, sums: &sums[..cells.len()], usual_bin })
    }
}
