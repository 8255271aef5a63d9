//! Every kernel, on every instruction set, against the obvious scalar loop.

use proptest::collection::vec;
use proptest::prelude::*;

use super::accumulate::{Batch, Cells, RowMajor, STAGING_ROWS, accumulate};
use super::lanes::Pairs;
use super::math::{exp, log};
use super::memory::zeroed;
use super::partition::partition_marked;
use super::scan::{greatest, position, prefix_sums, suffix_complements};
use super::search::{SearchTree, gallop};
use super::sorted::{MOVED, SLACK, deal};
use super::transpose::transpose;
use super::{on_every_instruction_set, vectorized};
use crate::Error;
use crate::gradient::Pair;
use crate::random::Key;

fn whole_pairs() -> impl Strategy<Value = Vec<Pair>> {
    vec((-9..9i32, 0..9i32).prop_map(|(g, h)| Pair { g: g.into(), h: h.into() }), 0..70)
}

fn ulps_apart(a: f64, b: f64) -> u64 {
    if a.is_nan() && b.is_nan() { 0 } else { a.to_bits().abs_diff(b.to_bits()) }
}

fn check_accumulate<C>(stride: usize, columns: usize, rows: &[u32], value: fn(u32) -> C)
where
    C: Copy + std::ops::AddAssign + bytemuck::Zeroable + PartialEq + std::fmt::Debug,
{
    let bins: Vec<u8> = (0..4004 * stride).map(|i| Key::new(i as u64).below(256) as u8).collect();
    let values: Vec<C> = (0..4000).map(value).collect();
    let mut expected = zeroed::<Cells<C>>(columns).unwrap();
    let mut found = expected.clone();
    for &row in rows {
        for (column, cells) in expected.iter_mut().enumerate() {
            cells.0[usize::from(bins[row as usize * stride + column])] += values[row as usize];
        }
    }
    let batch =
        Batch { matrix: RowMajor { bins: &bins, stride }, rows, values: &values, round: |v| v };
    accumulate(&mut found, &batch, &mut zeroed(STAGING_ROWS).unwrap());
    found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found.0, expected.0));
}

proptest! {
    #![proptest_config(crate::tests::seeded())]

    #[test]
    fn accumulate_adds_each_row_once(
        stride in prop::sample::select(&[8usize, 16, 32][..]),
        width in 0..32usize,
        span in prop_oneof![0..300u32, 0..4000u32],
        gaps in 1..4u64,
    ) {
        let rows: Vec<_> = (span / 9..span).filter(|&row| Key::new(row.into()).below(gaps) == 0).collect();
        let columns = width % stride + 1;
        check_accumulate(stride, columns, &rows, u64::from);
        check_accumulate(stride, columns, &rows, |row| Pair { g: -f64::from(row), h: 1.0 });
    }

    #[test]
    fn partitions_are_stable(items in vec(any::<u16>(), 0..1400), ends in any::<[u8; 2]>()) {
        let lefts = ends[0].min(ends[1])..=ends[0].max(ends[1]);
        let goes_left = |item: u16| lefts.contains(&(item as u8));
        let (left, right): (Vec<_>, Vec<_>) = items.iter().partition(|&&item| goes_left(item));
        let expected = (left.len(), [left, right].concat());
        let spare = &mut vec![0; items.len()];
        on_every_instruction_set(|| {
            let mut moved = items.clone();
            let count = vectorized!(simd => {
                partition_marked(simd, &mut moved, spare, |items, marks| {
                    marks.iter_mut().zip(items).for_each(|(mark, &item)| *mark = goes_left(item).into());
                })
            });
            assert_eq!((count, moved), expected);
        });
    }

    #[test]
    fn transposing_keeps_each_byte(width in 1..=32usize, start in 0..20usize, rows in 0..70usize) {
        let byte = |column: usize, row: usize| Key::new((100 * column + row) as u64).below(256) as u8;
        let columns: Vec<Vec<_>> = (0..width).map(|c| (0..start + rows).map(|row| byte(c, row)).collect()).collect();
        let stride = width.next_power_of_two().max(8);
        on_every_instruction_set(|| {
            let mut by_row = vec![0; rows * stride];
            transpose(&columns.iter().map(Vec::as_slice).collect::<Vec<_>>(), start, stride, &mut by_row);
            for (bytes, row) in by_row.chunks(stride).zip(start..) {
                assert_eq!(bytes[..width], (0..width).map(|c| byte(c, row)).collect::<Vec<_>>());
            }
        });
    }

    #[test]
    fn dealing_is_stable(order in vec(0..50u32, 0..600), renumbered in vec(any::<u32>(), 50)) {
        let new = order.iter().map(|&old| renumbered[old as usize]);
        let (stay, leave): (Vec<_>, Vec<_>) = new.partition(|new| new & MOVED == 0);
        on_every_instruction_set(|| {
            let (mut kept, mut moved) = ([&order[..], &[0; SLACK]].concat(), vec![0; leave.len() + SLACK]);
            vectorized!(simd => deal(simd, (None, order.len()), &renumbered, &mut kept, &mut moved));
            assert_eq!(kept[..stay.len()], stay);
            assert!(moved.iter().zip(&leave).all(|(found, new)| found ^ MOVED == *new));
        });
    }

    #[test]
    fn prefix_sums_run(cells in whole_pairs()) {
        let sum_to = |i: usize| cells[..=i].iter().fold(Pair::ZERO, |sum, &cell| sum + cell);
        on_every_instruction_set(|| {
            let mut sums = cells.clone();
            vectorized!(prefix_sums(&mut sums));
            assert_eq!(sums, (0..cells.len()).map(sum_to).collect::<Vec<_>>());
            let mut complements = vec![Pair::ZERO; cells.len() + 1];
            vectorized!(suffix_complements(&cells, *sums.last().unwrap_or(&Pair::ZERO), &mut complements));
            assert_eq!((complements[0], &complements[1..]), (Pair::ZERO, &sums[..]));
        });
    }

    #[test]
    fn galloping_finds_the_partition_point(len in 0..200usize, point in 0..200usize) {
        assert_eq!(gallop(&(0..len).collect::<Vec<_>>(), |&item| item < point), point.min(len));
    }

    #[test]
    fn scans_find_the_first_greatest(cells in whole_pairs()) {
        let merits = || cells.iter().map(|cell| cell.g * 2.0 - cell.h);
        let best = merits().fold(0.0, f64::max);
        on_every_instruction_set(|| {
            let found = vectorized!(simd => {
                let merit = |pairs: Pairs<_>| pairs.g + pairs.g - pairs.h;
                (greatest(simd, &cells, merit), position(simd, &cells, merit, best))
            });
            assert_eq!(found, (best, merits().position(|merit| merit == best)));
        });
    }

    #[test]
    fn search_counts_edges(
        edges in prop::collection::btree_set(-300..300, 0..256),
        mut values in vec((-310..310).prop_map(f64::from), 0..40),
    ) {
        let edges: Vec<f64> = edges.into_iter().map(f64::from).collect();
        values.extend([f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
        let mut counts = vec![0; values.len()];
        SearchTree::new(&edges).ranks(&values, &mut counts);
        for (value, count) in values.into_iter().zip(counts) {
            assert_eq!(count as usize, edges.iter().filter(|&&edge| edge <= value).count());
        }
    }

    #[test]
    fn exp_and_log_are_accurate_and_the_same_everywhere(
        values in vec(prop_oneof![-750.0..750.0, 0.0..2.0, prop::num::f64::ANY], 0..150),
    ) {
        let mut scalar = vec![0.0; values.len()];
        for (&x, scalar) in values.iter().zip(scalar.chunks_mut(1)) {
            exp(&[x], scalar);
            assert!(ulps_apart(scalar[0], x.exp()) <= 2, "exp({x:?})");
            assert!(ulps_apart(log(x), x.ln()) <= 2, "log({x:?})");
        }
        on_every_instruction_set(|| {
            let (mut exps, mut logs) = (values.clone(), values.clone());
            vectorized!(exp(&values, &mut exps));
            vectorized!(for x in &mut logs {
                *x = log(*x);
            });
            assert!(exps.iter().zip(&scalar).all(|(&a, &b)| ulps_apart(a, b) == 0));
            assert!(logs.iter().zip(&values).all(|(&a, &x)| ulps_apart(a, log(x)) == 0));
        });
    }
}

#[test]
fn an_impossible_allocation_is_an_error() {
    assert!(matches!(zeroed::<f64>(usize::MAX / 32), Err(Error::OutOfMemory { .. })));
}
