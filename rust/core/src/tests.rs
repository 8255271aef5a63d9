//! Whole fits, on more threads than the machine may have.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use ndarray::{Array2, Axis};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::kernels::on_every_instruction_set;
use crate::random::Key;
use crate::{
    Bins, Census, ColumnKind, Cutting, Derivatives, GrowPolicy, Labels, Matrix, Params, Program,
    Schema, Share, Store, Table, Tables, Targets, Threads, Trainer, Tree, TreeMethod,
};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

fn on_threads<R: Send>(count: usize, limit: usize, job: impl FnOnce(&Threads) -> R + Send) -> R {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();
    pool.install(|| job(&Threads::new(limit)))
}

fn in_batches(values: &Array2<f64>, schema: &Schema, store: Store, threads: &Threads) -> Bins {
    let batches = || {
        values
            .axis_chunks_iter(Axis(0), 7000)
            .map(|batch| Matrix::new(Table::Array(Box::new(batch)), schema, None).unwrap())
    };
    let share = Share::whole(values.nrows());
    let mut census = Census::new(Cutting::Quantiles(256, &share)).unwrap();
    batches().for_each(|batch| census.add(&batch, threads).unwrap());
    let mut binner = census.finish(store, threads).unwrap();
    batches().for_each(|batch| binner.add(&batch, threads).unwrap());
    binner.finish(threads).unwrap()
}

fn fit(
    method: TreeMethod,
    max_leaves: Option<usize>,
    rows: usize,
    store: Option<Store>,
    threads: &Threads,
) -> Vec<Arc<Tree>> {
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
    let targets = Targets::new(
        (Array2::from_shape_fn((rows, 1), |(row, _)| label(row)).view(), Labels::Shared),
        None,
        None,
        1,
        Arc::new(Share::whole(rows)),
    )
    .unwrap();
    let mut schema = Schema::of_numbers(70);
    let category = Arc::make_mut(&mut schema.columns[37]);
    (category.kind, category.levels) = (ColumnKind::Category, (0..1000).map(Value::from).collect());
    let matrix = Matrix::new(Table::Array(Box::new(values.view())), &schema, None).unwrap();
    let bins = match (method, store) {
        (TreeMethod::Exact, _) => Bins::exact(&matrix, false, threads),
        (_, Some(store)) => Ok(in_batches(&values, &schema, store, threads)),
        _ => Bins::quantiles(&matrix, 256, None, threads),
    };
    let params = Params {
        tree_method: method,
        max_leaves,
        max_depth: Some(7),
        subsample: 0.9,
        colsample_bytree: 0.9,
        colsample_bylevel: 0.9,
        colsample_bynode: 0.9,
        cat_smooth: 2.0,
        grow_policy: GrowPolicy::Lossguide,
        ..Params::default()
    };
    let json = r#"{"steps": ["margin", "label", {"subtract": [0, 1]}, {"constant": 1}], "results": [2, 3]}"#;
    let objective = Program::from_json(json).unwrap();
    let mut trainer =
        Trainer::new(Arc::new(bins.unwrap()), Arc::new(targets), &[0.0], params).unwrap();
    for _ in 0..3 {
        trainer.step(Derivatives::Program(&objective), Tables::default(), threads).unwrap();
    }
    trainer.trees(3).unwrap()
}

#[test]
fn trees_do_not_depend_on_threads_or_instruction_set() {
    for (method, max_leaves, rows) in [
        (TreeMethod::Hist, None, 90_000),
        (TreeMethod::Hist, None, 4000),
        (TreeMethod::Exact, None, 9000),
        (TreeMethod::Hist, Some(60), 20_000),
    ] {
        let expected = fit(method, max_leaves, rows, None, &Threads::new(1));
        assert!(expected.iter().all(|tree| tree.rules().count() > 20));
        for count in [2, 3, 8] {
            assert!(
                on_threads(count, count, |threads| fit(method, max_leaves, rows, None, threads))
                    == expected
            );
        }
        on_every_instruction_set(|| {
            assert!(fit(method, max_leaves, rows, None, &Threads::new(1)) == expected);
        });
    }
}

#[test]
fn trees_do_not_depend_on_where_bins_are_kept() {
    let fit = |store| fit(TreeMethod::Hist, None, 70_000, store, &Threads::new(1));
    let expected = fit(None);
    assert!(fit(Some(Store::LeanMemory)) == expected);
    assert!(fit(Some(Store::Files(std::env::temp_dir()))) == expected);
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
