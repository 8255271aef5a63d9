//! Numbers as keys: a value's rank among the thresholds that trees use on its feature.
//!
//! A byte tells apart 255 thresholds, so a feature with more has an input for each window of them.
//! Missing values get the least key or the greatest, in separate inputs.

use crate::data::{from_order_key, order_key};
use crate::kernels::twigs::{Column, Fork};
use crate::kernels::vectorized;

const WINDOW: usize = 255;

/// One input.
#[derive(Clone, Copy)]
struct Window {
    first_rank: i32,
    missing_left: bool,
}

impl Window {
    #[inline(always)]
    fn key(self, rank: i32) -> i8 {
        (rank - (self.first_rank + 128)).clamp(-128, 127) as i8
    }
}

pub struct Ranks {
    windows: Vec<Window>,
}

impl Ranks {
    /// The coder for these `(threshold, missing_left)`, the edges to rank values among, and the fork of each.
    pub fn new(tests: &[(f64, bool)], first_input: usize) -> (Self, Vec<f64>, Vec<Fork>) {
        let mut order: Vec<_> = tests.iter().zip(0..).map(|(t, i)| (order_key(t.0), i)).collect();
        order.sort_unstable_by_key(|&(key, _)| key);
        let (mut thresholds, mut windows) = (Vec::new(), Vec::new());
        let mut forks = vec![Fork::IDLE; tests.len()];
        let mut inputs = [None; 2];
        for (rank, equals) in order.chunk_by(|a, b| a.0 == b.0).enumerate() {
            thresholds.push(from_order_key(equals[0].0));
            if rank % WINDOW == 0 {
                inputs = [None; 2];
            }
            for &(_, test) in equals {
                let (_, missing_left): (f64, bool) = tests[test];
                let window = Window { first_rank: (rank - rank % WINDOW) as i32, missing_left };
                let input = *inputs[usize::from(missing_left)].get_or_insert_with(|| {
                    windows.push(window);
                    first_input + windows.len() - 1
                });
                forks[test] =
                    Fork { input: input as u32, limit: window.key(rank as i32 + 1), ..Fork::IDLE };
            }
        }
        (Self { windows }, thresholds, forks)
    }

    pub fn inputs(&self) -> usize {
        self.windows.len()
    }

    /// Writes a value's key for each input, `stride` apart.
    #[inline(always)]
    pub fn encode_one(&self, value: f64, rank: u32, keys: &mut [i8], stride: usize) {
        let rank = rank as i32;
        for (input, window) in self.windows.iter().enumerate() {
            let rank = if window.missing_left { rank } else { missing_last(rank, value) };
            keys[input * stride] = window.key(rank);
        }
    }

    /// Writes a block's keys for each input.
    pub fn encode(&self, values: &[f64], ranks: &mut [u32], keys: &mut [Column]) {
        vectorized!(for missing_left in [true, false] {
            let inputs = self.windows.iter().zip(&mut *keys);
            for (window, keys) in inputs.filter(|(w, _)| w.missing_left == missing_left) {
                for (key, &rank) in keys.0.iter_mut().zip(&*ranks) {
                    *key = window.key(rank as i32);
                }
            }
            if missing_left {
                for (rank, &value) in ranks.iter_mut().zip(values) {
                    *rank = missing_last(*rank as i32, value) as u32;
                }
            }
        });
    }
}

#[inline(always)]
fn missing_last(rank: i32, value: f64) -> i32 {
    if value.is_nan() { 1 << 30 } else { rank }
}
