//! Whole fits, on more threads than the machine may have.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use ndarray::{Array1, Array2};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::kernels::on_every_instruction_set;
use crate::random::Key;
use crate::{
    Bins, Column, ColumnKind, Derivatives, Matrix, Params, Precision, Program, Schema, Table,
    Targets, Threads, Trainer, Tree, TreeMethod,
};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

fn on_threads<R: Send>(count: usize, limit: usize, job: impl FnOnce(&Threads) -> R + Send) -> R {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();
    pool.install(|| job(&Threads::new(limit)))
}

fn fit(method: TreeMethod, rows: usize, threads: &Threads) -> Vec<Arc<Tree>> {
    // Features of every storage: plain bytes, joined ones, sparse ones and a large category.
    let value = |(row, feature): (usize, usize)| {
        let draw = Key::new(row as u64).child(feature as u64).below(1000);
        match feature {
            _ if draw < 50 && feature < 40 => f64::NAN,
            0..10 => (draw % 3) as f64,
            10..40 => draw as f64,
            _ => draw.saturating_sub(970) as f64,
        }
    };
    let values = Array2::from_shape_fn((rows, 70), value);
    // A few huge labels keep some rows from being packed.
    let label = |row| {
        (500.0 * (values[[row, 3]] + values[[row, 50]]) - values[[row, 37]])
            .max(0.0)
            .powi(1 + i32::from(row % 999 == 0))
    };
    let targets = Targets::new(Array1::from_shape_fn(rows, label).view(), None, None, 1).unwrap();
    let number = Arc::new(Column {
        name: Value::Null,
        kind: ColumnKind::Number,
        precision: Precision::Float64,
        levels: vec![],
        zero_is_missing: false,
    });
    let mut schema = Schema { columns: vec![number; 70], ..Schema::default() };
    let category = Arc::make_mut(&mut schema.columns[37]);
    (category.kind, category.levels) = (ColumnKind::Category, (0..1000).map(Value::from).collect());
    let matrix = Matrix::new(Table::Array(Box::new(values.view())), &schema, None).unwrap();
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
        max_cat_to_onehot: 4,
        max_cat_threshold: 64,
        cat_smooth: 2.0,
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
        [(TreeMethod::Hist, 90_000), (TreeMethod::Hist, 4000), (TreeMethod::Exact, 9000)]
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
    assert_eq!(sums.unwrap().into_vec(), (0..20).collect::<Vec<_>>());
    assert!((2..=3).contains(&most_busy.into_inner()));
}
