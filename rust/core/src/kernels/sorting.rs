//! Sorting rows by a key.

use super::memory::zeroed;
use super::search::SearchTree;
use crate::random::spread_sample;
use crate::{Result, Threads};

/// Fewer rows than this are sorted by comparison.
const LEAST_DEALT: usize = 2048;
const PARTS: usize = 256;

/// Sorts `(key, row)`, whose rows ascend, by key. Equal keys keep their order.
///
/// Keys are dealt into parts by a sample of them. Within a part they are spread about evenly, so
/// one more deal by arithmetic leaves them nearly sorted.
pub fn sort_rows(rows: &mut [(i64, u32)], threads: &Threads) -> Result<()> {
    if rows.len() < LEAST_DEALT {
        rows.sort_unstable();
        return Ok(());
    }
    let mut sample: Vec<f64> =
        spread_sample(rows.len(), 4 * PARTS).map(|i| rows[i].0 as f64).collect();
    sample.sort_unstable_by(f64::total_cmp);
    let edges = SearchTree::new(&sample.into_iter().skip(4).step_by(4).collect::<Vec<_>>());
    let mut parts = zeroed::<u32>(rows.len())?;
    threads.map(
        4 * rows.len(),
        rows.chunks(1 << 12).zip(parts.chunks_mut(1 << 12)),
        |(rows, parts)| {
            edges.ranks(&rows.iter().map(|row| row.0 as f64).collect::<Vec<_>>(), parts);
            Ok(())
        },
    )?;
    let (mut dealt, mut ends) = (zeroed(rows.len())?, [0; PARTS]);
    deal(rows, &parts, &mut ends, &mut dealt);
    let (work, mut rest, mut start) = (10 * rows.len(), rows, 0);
    let parts = ends.into_iter().map(|end| {
        let part = &dealt[std::mem::replace(&mut start, end as usize)..end as usize];
        (part, rest.split_off_mut(..part.len()).expect("the parts make up the rows"))
    });
    threads.map(work, parts, |(part, sorted)| sort_part(part, sorted))?;
    Ok(())
}

/// A stable counting sort by `parts`, which leaves where each part ends.
fn deal(rows: &[(i64, u32)], parts: &[u32], ends: &mut [u32], dealt: &mut [(i64, u32)]) {
    parts.iter().for_each(|&part| ends[part as usize] += 1);
    ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for (&row, &part) in rows.iter().zip(parts) {
        dealt[ends[part as usize] as usize] = row;
        ends[part as usize] += 1;
    }
}

fn sort_part(rows: &[(i64, u32)], sorted: &mut [(i64, u32)]) -> Result<()> {
    let (least, most) =
        rows.iter().fold((i64::MAX, i64::MIN), |(a, b), row| (a.min(row.0), b.max(row.0)));
    let slots = (2 * rows.len()).next_power_of_two();
    let shift = (u64::BITS - most.abs_diff(least).leading_zeros()).saturating_sub(slots.ilog2());
    let (mut places, mut ends) = (zeroed::<u32>(rows.len())?, zeroed(slots)?);
    places
        .iter_mut()
        .zip(rows)
        .for_each(|(place, row)| *place = row.0.abs_diff(least).unbounded_shr(shift) as u32);
    deal(rows, &places, &mut ends, sorted);
    // An insertion sort finishes, unless the keys turn out to be clustered.
    let mut moves_left = 4 * rows.len();
    for i in 1..sorted.len() {
        let (row, mut place) = (sorted[i], i);
        while place > 0 && sorted[place - 1].0 > row.0 {
            sorted[place] = sorted[place - 1];
            place -= 1;
        }
        sorted[place] = row;
        let Some(left) = moves_left.checked_sub(i - place) else {
            sorted.sort_unstable();
            break;
        };
        moves_left = left;
    }
    Ok(())
}
