//! The rows that a tree starts from: sampled, packed and sharded.

use super::Ground;
use super::sampling::Draws;
use crate::data::{Panel, Role, Rows, Run, shard_rows};
use crate::gradient::{Grid, Packed, Packing, Pair, Rounded};
use crate::kernels::memory::zeroed;
use crate::pool::Few;
use crate::split::Regularization;
use crate::{Bins, Result, TreeMethod};

/// Up to this many rows, packing would save too little to be worth any digits.
const MOST_UNPACKED_ROWS: usize = 4096;

/// Room for the root's rows and their packed gradients.
pub struct Root {
    offsets: Vec<u16>,
    /// Empty if gradients are not packed.
    packed: Vec<Packed>,
    /// Empty if there is no sparse panel.
    by_row: Vec<Pair>,
}

impl Root {
    pub fn new(bins: &Bins) -> Result<Self> {
        let packs = bins.method == TreeMethod::Hist && bins.rows > MOST_UNPACKED_ROWS;
        let has_lists = bins.panels.iter().any(|panel| matches!(panel, Panel::Sparse(_)));
        let rows_if = |is_needed: bool| if is_needed { bins.rows } else { 0 };
        Ok(Self {
            offsets: zeroed(bins.rows)?,
            packed: zeroed(rows_if(packs))?,
            by_row: zeroed(rows_if(has_lists))?,
        })
    }

    /// Gives each row its role, and returns the tree's gradients and the root's rows.
    pub fn start<'a>(
        &'a mut self,
        pairs: &'a [Pair],
        largest: Pair,
        draws: &Draws,
        ground: &Ground,
    ) -> Result<(Rounded<'a>, Rows<'a>)> {
        let damping = Regularization::new(ground.params).damping();
        let wide = Grid::wide(largest, pairs.len());
        let packing =
            (!self.packed.is_empty()).then(|| Packing::new(pairs, largest, wide, damping));

        let len = shard_rows(pairs.len(), ground.threads);
        let mut packed_shards = self.packed.chunks_mut(len);
        let shards = self.offsets.chunks_mut(len).enumerate();
        let shards = shards.map(|(i, offsets)| (i * len, offsets, packed_shards.next()));
        let runs = ground.threads.map(2 * pairs.len(), shards, |(base, offsets, packed)| {
            let mut runs = Few::new();
            let mut rest = Run::whole_shard(base, Role::Wide, offsets);
            if let Some(is_sampled) = draws.rows() {
                let [sampled, unsampled] =
                    rest.split(|offset| is_sampled(base + usize::from(offset)));
                runs.push(Run { role: Role::Unsampled, ..unsampled });
                rest = sampled;
            }
            if let Some((packing, packed)) = packing.zip(packed) {
                if !packing.pack(&pairs[base..], packed) {
                    let [unfit, fit] =
                        rest.split(|offset| packed[usize::from(offset)] == Packed::UNFIT);
                    runs.push(unfit);
                    rest = fit;
                }
                rest.role = Role::Packed;
            }
            runs.push(rest);
            Ok(runs)
        })?;

        let rows = Rows::new(runs.into_iter().flatten());
        let packed = packing.map(|packing| (packing, &*self.packed));
        let mut gradients = Rounded::new(pairs, packed, wide, damping, &rows)?;
        if !self.by_row.is_empty() {
            gradients.spell_out(&rows, &mut self.by_row, len, ground.threads)?;
        }
        Ok((gradients, rows))
    }
}
