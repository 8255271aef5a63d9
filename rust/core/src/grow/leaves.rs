//! The last two passes over a tree's rows: summing its leaves, and adding them to the margins.
//!
//! Both go shard by shard, not leaf by leaf, so that each cache line is fetched once.

use super::root::shard_rows;
use crate::data::{Role, Rows, Run};
use crate::gradient::{Pair, Rounded};
use crate::{Result, Threads};

/// For each shard of `len` rows, its runs with the number of their leaf.
fn by_shard<'a>(leaves: &'a [Rows], rows: usize, len: usize) -> Vec<Vec<(usize, &'a Run<'a>)>> {
    let mut shards = vec![Vec::new(); rows.div_ceil(len)];
    for (leaf, rows) in leaves.iter().enumerate() {
        for run in &rows.runs {
            shards[run.base as usize / len].push((leaf, run));
        }
    }
    shards
}

/// Each leaf's sum, at full width even if the splits were found on packed gradients.
pub fn sums(leaves: &[Rows], gradients: Rounded, threads: &Threads) -> Result<Vec<Pair>> {
    let rows = gradients.pairs.len();
    let grids: Vec<_> = leaves.iter().map(|rows| gradients.grid(rows)).collect();
    let shards = by_shard(leaves, rows, shard_rows(rows, threads));
    let start = || Ok(vec![Pair::ZERO; leaves.len()]);
    let parts = threads.fold(rows, shards.into_iter(), start, |sums, runs| {
        for (leaf, run) in runs.into_iter().filter(|(_, run)| run.role != Role::Unsampled) {
            let rounded = run.rows().map(|row| grids[leaf].round(gradients.pairs[row]));
            sums[leaf] += rounded.fold(Pair::ZERO, |sum, pair| sum + pair);
        }
        Ok(())
    })?;
    let total = |leaf: usize| parts.iter().fold(Pair::ZERO, |sum, part| sum + part[leaf]);
    Ok((0..leaves.len()).map(total).collect())
}

pub fn add_to_margins(
    leaves: &[Rows],
    values: &[f64],
    margins: &mut [f64],
    threads: &Threads,
) -> Result<()> {
    let rows = margins.len();
    let len = shard_rows(rows, threads);
    let shards = margins.chunks_mut(len).zip(by_shard(leaves, rows, len));
    threads.map(rows, shards, |(margins, runs)| {
        for (leaf, run) in runs {
            let value = values[leaf];
            run.offsets.iter().for_each(|&offset| margins[usize::from(offset)] += value);
        }
        Ok(())
    })?;
    Ok(())
}
