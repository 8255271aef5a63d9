//! Fits a wave with squared error, and scores three rows: `cargo run --example train`.

use std::sync::Arc;

use hedgerow::{
    Bins, Derivatives, Labels, Matrix, Params, Program, Result, Scale, Schema, Share, Table,
    Tables, Targets, Threads, Trainer,
};
use ndarray::Array2;

const ROWS: usize = 10_000;
const ROUNDS: usize = 50;

fn main() -> Result<()> {
    let features = Array2::from_shape_fn((ROWS, 1), |(row, _)| row as f64 / 1000.0);
    let labels = features.mapv(f64::sin);
    let schema = Arc::new(Schema::of_numbers(1));
    let matrix = Matrix::new(Table::Array(Box::new(features.view())), &schema, None)?;
    let share = Arc::new(Share::whole(ROWS));
    let targets = Arc::new(Targets::new((labels.view(), Labels::Shared), None, None, 1, share)?);

    // An objective is a formula for the gradient and the Hessian: here margin − label, and 1.
    let objective = Program::from_json(
        r#"{"steps": ["margin", "label", {"subtract": [0, 1]}, {"constant": 1}], "results": [2, 3]}"#,
    )?;
    let link = Program::from_json(r#"{"steps": ["margin"], "results": [0]}"#)?;
    let params = Params { max_depth: Some(4), ..Params::default() };

    // On every core, for a job that is worth waking them for and is never interrupted.
    let model = Threads::run(
        None,
        usize::MAX,
        || false,
        |threads| {
            let bins = Arc::new(Bins::quantiles(&matrix, 256, None, threads)?);
            let mut trainer = Trainer::new(bins, Arc::clone(&targets), &targets.means()?, params)?;
            for _ in 0..ROUNDS {
                trainer.step(Derivatives::Program(&objective), Tables::default(), threads)?;
            }
            trainer.snapshot(ROUNDS, Arc::clone(&schema), link)
        },
    )?;

    let scorer = model.scorer(0..ROUNDS)?;
    for x in [1.0f64, 4.0, 8.0] {
        let score = scorer.predict_row(&[x], None, Scale::Response)?[0];
        println!("sin({x}) is {:.3}, and the model says {score:.3}", x.sin());
        assert!((score - x.sin()).abs() < 0.05);
    }
    Ok(())
}
