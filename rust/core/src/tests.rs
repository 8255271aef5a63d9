//! Whole fits, on more threads than the machine may have.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use ndarray::{Array1, Array2};
use proptest::test_runner::{Config, RngSeed};

use crate::kernels::on_every_instruction_set;
use crate::random::Key;
use crate::{
    Bins, Derivatives, Matrix, Params, Program, Targets, Threads, Trainer, Tree, TreeMethod, Values,
};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

fn on_threads<R: Send>(count: usize, limit: usize, job: impl FnOnce(&Threads) -> R + Send) -> R {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();
    pool.install(|| job(&Threads::new(limit)))
}

fn fit(method: TreeMethod, rows: usize, threads: &Threads) -> Vec<Arc<Tree>> {
    let value = |(row, feature): (usize, usize)| {
        let draw = Key::new(row as u64).child(feature as u64).below(1000);
        if draw < 50 { f64::NAN } else { draw as f64 }
    };
    let values = Array2::from_shape_fn((rows, 40), value);
    // A few huge labels keep some rows from being packed.
    let label =
        |row| (values[[row, 3]] - values[[row, 37]]).max(0.0).powi(1 + i32::from(row % 999 == 0));
    let targets = Targets::new(Array1::from_shape_fn(rows, label).view(), None, 1).unwrap();
    let matrix = Matrix::new(Values::F64(values.view()), None);
    let bins = match method {
        TreeMethod::Hist => Bins::quantiles(&matrix, 256, threads),
        TreeMethod::Exact => Bins::exact(&matrix, threads),
    };
    let params = Params {
        learning_rate: 0.3,
        max_depth: Some(7),
        min_child_weight: 1.0,
        gamma: 0.0,
        reg_lambda: 1.0,
        reg_alpha: 0.0,
        max_delta_step: None,
        subsample: 0.9,
        colsample_bytree: 0.9,
        colsample_bylevel: 0.9,
        colsample_bynode: 0.9,
        random_state: 1,
    };
    let json = r#"{"steps": ["margin", "label", {"subtract": [0, 1]}, {"constant": 1}], "results": [2, 3]}"#;
    let objective = Program::from_json(json).unwrap();
    let mut trainer =
        Trainer::new(Arc::new(bins.unwrap()), Arc::new(targets), &[0.0], params).unwrap();
    for _ in 0..3 {
        trainer.step(Derivatives::Program(&objective), threads).unwrap();
    }
    trainer.trees().to_vec()
}

#[test]
fn trees_do_not_depend_on_threads_or_instruction_set() {
    for (method, rows) in
        [(TreeMethod::Hist, 90_000), (TreeMethod::Hist, 5000), (TreeMethod::Exact, 9000)]
    {
        let expected = fit(method, rows, &Threads::new(1));
        assert!(expected.iter().all(|tree| tree.rules().count() > 20));
        for count in [2, 3, 8] {
            assert!(on_threads(count, count, |threads| fit(method, rows, threads)) == expected);
        }
        on_every_instruction_set(|| assert!(fit(method, rows, &Threads::new(1)) == expected));
    }
}

#[test]
fn nested_loops_keep_to_the_thread_limit() {
    let (busy, most_busy) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let sums = on_threads(8, 3, |threads| {
        let inner = |i: usize| {
            most_busy.fetch_max(busy.fetch_add(1, SeqCst) + 1, SeqCst);
            std::thread::sleep(std::time::Duration::from_millis(1));
            busy.fetch_sub(1, SeqCst);
            Ok(i)
        };
        threads.map(usize::MAX, 0..20, |n| Ok(threads.map(usize::MAX, 0..n, inner)?.len()))
    });
    assert_eq!(sums.unwrap(), (0..20).collect::<Vec<_>>());
    assert!((2..=3).contains(&most_busy.into_inner()));
}
