//! The rows that a tree starts from: sampled, packed and sharded.

use super::Ground;
use super::chances::Chances;
use super::sampling::Draws;
use crate::data::{Panel, Role, Rows, Run, row_blocks, shard_rows};
use crate::gradient::{Grid, Packed, Packing, Pair, Rounded};
use crate::kernels::memory::{collect, grow_to};
use crate::pool::Few;
use crate::split::Regularization;
use crate::{Result, SamplingMethod, TreeMethod};

/// Up to this many rows, packing would save too little to be worth any digits.
const MOST_UNPACKED_ROWS: usize = 4096;
const ONE_ROW: Pair = Pair { g: 0.0, h: 1.0 };

/// A channel's pairs, and the largest of them.
type Channel<'a> = (&'a [Pair], Pair);

/// Room for the root's rows, and for each channel's pairs in the forms that are needed.
#[derive(Default)]
pub struct Root {
    offsets: Vec<u16>,
    packed: Vec<Packed>,
    by_row: Vec<Pair>,
    chances: Vec<f64>,
    scaled: Vec<Pair>,
    ones: Vec<Pair>,
}

impl Root {
    /// Gives each row its role, and returns the tree's channels and the root's rows.
    pub fn start<'a>(
        &'a mut self,
        outputs: &[Channel<'a>],
        draws: &Draws,
        ground: &Ground,
    ) -> Result<(Vec<Rounded<'a>>, Rows<'a>)> {
        let &Ground { bins, params, share, threads, .. } = ground;
        let (len, damping) =
            (shard_rows(bins.rows, threads), Regularization::new(params).damping());
        let (mut channels, mut chances) = (Few::<Channel>::from(outputs), None);
        if params.sampling_method == SamplingMethod::GradientBased {
            let by_row = grow_to(&mut self.chances, bins.rows)?;
            let room = (&mut *by_row, grow_to(&mut self.scaled, bins.rows * outputs.len())?);
            channels =
                Chances::new(outputs, params.subsample, share)?.compensate(room, share, threads)?;
            chances = Some(&*by_row);
        }
        let has_lists =
            share.has_peers() || bins.panels.iter().any(|panel| matches!(panel, Panel::Sparse(_)));
        if params.min_samples_leaf > 1 || (outputs.len() > 1 && has_lists) {
            if self.ones.is_empty() {
                self.ones = collect(bins.rows, std::iter::repeat_n(ONE_ROW, bins.rows))?;
            }
            channels.push((&self.ones, ONE_ROW));
        }

        let wide = |largest| Grid::wide(largest, share.all_rows());
        let packs =
            params.tree_method != TreeMethod::Exact && share.all_rows() > MOST_UNPACKED_ROWS;
        let packing = |&(pairs, largest): &Channel<'a>| {
            Ok((pairs, Packing::new(pairs, share, largest, wide(largest), damping)?))
        };
        let packings =
            channels.iter().filter(|_| packs).map(packing).collect::<Result<Few<_>>>()?;
        let packed = grow_to(&mut self.packed, bins.rows * packings.len())?;
        let shards = grow_to(&mut self.offsets, bins.rows)?
            .chunks_mut(len)
            .zip(row_blocks(packed, bins.rows, len));
        let runs =
            threads.map(2 * bins.rows * channels.len(), shards, |(offsets, (base, packed))| {
                let (mut whole, mut held_out) = (Run::whole_shard(base, Role::Wide, offsets), None);
                if let Some(weights) = ground.weights {
                    let [weighty, weightless] =
                        whole.split(|offset| weights[base + usize::from(offset)] > 0.0);
                    (whole, held_out) =
                        (weighty, Some(Run { role: Role::Unsampled, ..weightless }));
                }
                let (sampled, unsampled) = draws.sample(whole, chances, share);
                Ok(held_out
                    .into_iter()
                    .chain(unsampled)
                    .chain(pack(sampled, &packings, packed))
                    .collect::<Few<_>>())
            })?;

        let (rows, mut packed) = (Rows::new(runs.into_iter().flatten()), packed.chunks(bins.rows));
        let is_spelt_out = bins.panels.iter().any(Panel::is_read_by_column);
        let room =
            grow_to(&mut self.by_row, if is_spelt_out { bins.rows * channels.len() } else { 0 })?;
        let (mut rooms, mut packings) = (room.chunks_mut(bins.rows), packings.into_iter());
        let rounded = channels.into_iter().map(|(pairs, largest)| {
            let packed = packings.next().map(|(_, packing)| packing).zip(packed.next());
            let mut rounded = Rounded::new(pairs, packed, wide(largest), damping, (&rows, share))?;
            rooms.next().map_or(Ok(()), |room| rounded.spell_out(&rows, room, len, threads))?;
            Ok(rounded)
        });
        Ok((rounded.collect::<Result<_>>()?, rows))
    }
}

/// Packs a shard in each channel, and sets apart those of its rows that do not fit in one.
fn pack<'a>(
    run: Run<'a>,
    packings: &[(&[Pair], Packing)],
    mut shards: Vec<&mut [Packed]>,
) -> Few<Run<'a>> {
    let channels = packings.iter().zip(&mut shards);
    let all_fit = channels.fold(true, |all, ((pairs, packing), packed)| {
        all & packing.pack(&pairs[run.base as usize..], packed)
    });
    let (mut runs, mut rest) = (Few::new(), run);
    if !all_fit {
        let [unfit, fit] = match &shards[..] {
            [packed] => rest.split(|offset| packed[usize::from(offset)] == Packed::UNFIT),
            all => rest.split(|offset| {
                all.iter().any(|packed| packed[usize::from(offset)] == Packed::UNFIT)
            }),
        };
        runs.push(unfit);
        rest = fit;
    }
    runs.push(Run { role: if packings.is_empty() { Role::Wide } else { Role::Packed }, ..rest });
    runs
}
