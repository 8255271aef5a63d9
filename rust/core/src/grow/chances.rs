//! Gradient-based row sampling.

use crate::data::{row_blocks, shard_rows};
use crate::gradient::Pair;
use crate::pool::Few;
use crate::{Result, Share, Threads};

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
        let sizes =
            (0..samples[0].len()).map(|row| chances.size(samples.iter().map(|pairs| pairs[row])));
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
    fn size(&self, row: impl Iterator<Item = Pair>) -> f64 {
        let square = |Pair { g, h }| g * g + self.balance * h * h;
        row.map(square).sum::<f64>().sqrt()
    }

    #[inline(always)]
    pub fn of(&self, row: usize) -> f64 {
        (self.size(self.outputs.iter().map(|(pairs, _)| pairs[row])) / self.certain)
            .clamp(Self::LEAST, 1.0)
    }

    /// Each output's pairs divided by their chances, which keeps sums unbiased, and the largest.
    pub fn compensate<'r>(
        &self,
        room: &'r mut [Pair],
        share: &Share,
        threads: &Threads,
    ) -> Result<Few<(&'r [Pair], Pair)>> {
        let (rows, outputs) = (self.outputs[0].0.len(), self.outputs.len());
        let shards = row_blocks(room, rows, shard_rows(rows, threads));
        let parts = threads.map(5 * rows * outputs, shards, |(first, mut shards)| {
            let mut largest = vec![Pair::ZERO; outputs];
            for i in 0..shards[0].len() {
                let factor = 1.0 / self.of(first + i);
                for ((shard, (pairs, _)), largest) in
                    shards.iter_mut().zip(self.outputs).zip(&mut largest)
                {
                    shard[i] =
                        Pair { g: pairs[first + i].g * factor, h: pairs[first + i].h * factor };
                    *largest = largest.largest(shard[i]);
                }
            }
            Ok(largest)
        })?;
        let largest =
            |output: usize| parts.iter().fold(Pair::ZERO, |all, part| all.largest(part[output]));
        Ok(room
            .chunks(rows)
            .zip(Pair::largest_of_all((0..outputs).map(largest).collect(), share)?)
            .collect())
    }
}
