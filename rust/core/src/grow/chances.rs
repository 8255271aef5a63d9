//! Gradient-based row sampling.

use crate::data::row_blocks;
use crate::gradient::{Pair, store_weighted};
use crate::kernels::vectorized;
use crate::pool::Few;
use crate::{Result, Share, Threads};

const BLOCK_ROWS: usize = 2048;

/// Each row's chance under minimal-variance sampling (Ibragimov and Gusev, 2019): in proportion to
/// √(g² + μh²), but at most 1.
pub struct Chances<'a> {
    outputs: &'a [(&'a [Pair], Pair)],
    /// μ, a tenth of the square of a typical g/h, so that the scale of the labels does not matter.
    balance: f64,
    /// Rows of this size or more are certain.
    certain: f64,
}

impl<'a> Chances<'a> {
    const JUDGED_ROWS: usize = 4096;
    /// Keeps a row's compensation within bounds, and every row in play.
    const LEAST: f64 = 1e-4;

    /// Chances whose mean is about `mean`.
    pub fn new(outputs: &'a [(&'a [Pair], Pair)], mean: f64, share: &Share) -> Result<Self> {
        let samples = outputs.iter().map(|(pairs, _)| share.sample(pairs, Self::JUDGED_ROWS));
        let samples = samples.collect::<Result<Vec<_>>>()?;
        let pairs = samples.iter().flatten();
        let sum = pairs.fold(Pair::ZERO, |sum, pair| sum + Pair { g: pair.g.abs(), h: pair.h });
        let typical = if sum.h > 0.0 && sum.g > 0.0 { (sum.g / sum.h).min(1e30) } else { 1.0 };
        let mut chances = Self { outputs, balance: 0.1 * typical * typical, certain: 0.0 };
        let sizes = (0..samples[0].len())
            .map(|row| samples.iter().map(|pairs| chances.square(pairs[row])).sum::<f64>().sqrt());
        let sizes: Vec<f64> = sizes.filter(|&size| size > 0.0).collect();
        // Each pass finds more of the rows that are certain, and shares what is left among the rest.
        let (wanted, mut certain) = (mean * sizes.len() as f64, f64::INFINITY);
        for _ in 0..16 {
            let (count, rest) = sizes.iter().fold((0.0, 0.0), |(count, rest), &size| {
                if size >= certain { (count + 1.0, rest) } else { (count, rest + size) }
            });
            let next = rest / (wanted - count);
            if !(next > 0.0 && next < certain) {
                break;
            }
            certain = next;
        }
        chances.certain = if certain.is_finite() { certain } else { f64::MIN_POSITIVE };
        Ok(chances)
    }

    #[inline(always)]
    fn square(&self, Pair { g, h }: Pair) -> f64 {
        g * g + self.balance * h * h
    }

    /// Sets the chances of the rows from `first` on.
    #[inline(always)]
    fn fill(&self, first: usize, chances: &mut [f64]) {
        chances.fill(0.0);
        for (pairs, _) in self.outputs {
            chances
                .iter_mut()
                .zip(&pairs[first..])
                .for_each(|(sum, &pair)| *sum += self.square(pair));
        }
        for chance in chances {
            *chance = (chance.sqrt() / self.certain).clamp(Self::LEAST, 1.0);
        }
    }

    /// Sets each row's chance. Returns each output's pairs divided by those, which keeps sums
    /// unbiased, and the largest.
    pub fn compensate<'r>(
        &self,
        (chances, room): (&mut [f64], &'r mut [Pair]),
        share: &Share,
        threads: &Threads,
    ) -> Result<Few<(&'r [Pair], Pair)>> {
        let (rows, outputs) = (chances.len(), self.outputs.len());
        let blocks = row_blocks(room, rows, BLOCK_ROWS).zip(chances.chunks_mut(BLOCK_ROWS));
        let start = || Ok(vec![Pair::ZERO; outputs]);
        let parts = threads.fold(
            3 * rows * outputs,
            blocks,
            start,
            |largest, ((first, blocks), chances)| {
                vectorized!({
                    self.fill(first, chances);
                    for ((scaled, (pairs, _)), largest) in
                        blocks.into_iter().zip(self.outputs).zip(largest)
                    {
                        let rows = pairs[first..].iter().zip(&*chances);
                        *largest = largest.largest(store_weighted(
                            rows.map(|(&pair, chance)| (pair, 1.0 / chance)),
                            scaled,
                        ));
                    }
                });
                Ok(())
            },
        )?;
        let largest =
            |output: usize| parts.iter().fold(Pair::ZERO, |all, part| all.largest(part[output]));
        Ok(room
            .chunks(rows)
            .zip(Pair::largest_of_all((0..outputs).map(largest).collect(), share)?)
            .collect())
    }
}
