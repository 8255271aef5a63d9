//! Sums are exact, and rounding keeps its bounds.

use proptest::collection::vec;
use proptest::prelude::*;

use super::{ExactSum, Grid, Packed, Packing, Pair};
use crate::Share;
use crate::kernels::on_every_instruction_set;

/// Pairs whose sizes span many orders of magnitude.
fn pairs() -> impl Strategy<Value = Vec<Pair>> {
    let pair = (-1.0..1.0, 0.0..1.0, prop_oneof![9 => Just(0), 1 => -9..9]);
    vec(pair.prop_map(|(g, h, e)| Pair { g: g * 10f64.powi(e), h: h * 10f64.powi(e) }), 1..400)
}

fn sum_of(values: impl Iterator<Item = f64>) -> ExactSum {
    let mut sum = ExactSum::default();
    values.for_each(|value| sum.add(value));
    sum
}

fn largest(pairs: &[Pair]) -> Pair {
    pairs.iter().copied().fold(Pair::ZERO, Pair::largest)
}

proptest! {
    #![proptest_config(crate::tests::seeded())]

    #[test]
    fn wide_sums_are_the_same_in_any_order(pairs in pairs()) {
        let grid = Grid::wide(largest(&pairs), pairs.len());
        let add = |sum, &pair| sum + grid.round(pair);
        assert_eq!(pairs.iter().fold(Pair::ZERO, add), pairs.iter().rev().fold(Pair::ZERO, add));
    }

    #[test]
    fn a_packed_row_keeps_six_bits_and_adds_exactly(pairs in pairs()) {
        let wide = Grid::wide(largest(&pairs), pairs.len());
        let packing = Packing::new(&pairs, &Share::whole(pairs.len()), largest(&pairs), wide, 0.0).unwrap();
        let mut by_instruction_set = Vec::new();
        on_every_instruction_set(|| {
            let mut packed = vec![Packed::ZERO; pairs.len()];
            assert_eq!(packing.pack(&pairs, &mut packed), !packed.contains(&Packed::UNFIT));
            let fit = packed.iter().zip(&pairs).filter(|&(&packed, _)| packed != Packed::UNFIT);
            let (mut fit, exact): (Vec<Packed>, Vec<Pair>) = fit.unzip();
            let (mut each, mut running) = (vec![Pair::ZERO; fit.len()], exact.clone());
            packing.move_running_sums(&mut fit.clone(), &mut running);
            packing.move_into(&mut fit, &mut each);
            assert!(fit.iter().all(|&cell| cell == Packed::ZERO));
            let mut sum = Pair::ZERO;
            for ((&unpacked, exact), running) in each.iter().zip(exact).zip(running) {
                assert!((unpacked.g - exact.g).abs() <= exact.g.abs() / 128.0);
                assert!((unpacked.h - exact.h).abs() <= exact.h / 128.0);
                assert_eq!(wide.round(unpacked), unpacked);
                sum += unpacked;
                assert_eq!(sum, running);
            }
            by_instruction_set.push(packed);
        });
        assert!(by_instruction_set.windows(2).all(|pair| pair[0] == pair[1]));
    }

    #[test]
    fn adding_by_blocks_loses_nothing(
        values in vec((-1.0..1.0, prop_oneof![99 => Just(0), 1 => -300..300]), 0..400),
    ) {
        let values: Vec<f64> = values.into_iter().map(|(value, e)| value * 10f64.powi(e)).collect();
        on_every_instruction_set(|| {
            let mut sum = sum_of(values.iter().map(|value| -value));
            sum.add_all(&values, None);
            assert_eq!(sum.value(), 0.0);
        });
    }

    #[test]
    fn an_exact_sum_survives_cancellation(
        noise in vec(prop::num::f64::NORMAL, 0..50),
        kept in -1e300..1e300,
    ) {
        let mut sum = sum_of(noise.iter().copied().chain([kept]));
        sum.merge(&sum_of(noise.iter().map(|value| -value)));
        assert_eq!(sum.value(), kept);
    }
}

#[test]
fn the_most_packed_rows_do_not_overflow() {
    for g in [-131_070.9, 131_070.9] {
        let pair = Pair { g, h: g.abs() };
        let largest = Pair::ZERO.largest(pair);
        let packing =
            Packing::new(&[pair], &Share::whole(1), largest, Grid::wide(largest, 1), 0.0).unwrap();
        let (mut packed, mut sum, mut wide) = ([Packed::ZERO], [Packed::ZERO], [Pair::ZERO]);
        assert!(packing.pack(&[pair], &mut packed));
        (0..Packed::MOST_ADDED).for_each(|_| sum[0] += packed[0]);
        packing.move_into(&mut sum, &mut wide);
        let expected = g.round() * Packed::MOST_ADDED as f64;
        assert_eq!(wide, [Pair { g: expected, h: expected.abs() }]);
    }
}
