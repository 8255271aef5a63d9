//! Reads any bytes as a model file and, if that works, scores with the model.
#![no_main]

use std::sync::Arc;

use hedgerow::{Foreign, Loaded, Matrix, Model, Parts, Program, Scale, Schema, Table, Threads};
use ndarray::Array2;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let model = match hedgerow::load(file) {
        Ok(Loaded::Own(model, _)) => Ok(model),
        Ok(Loaded::Foreign(foreign)) => assemble(foreign),
        Err(error) => Err(error),
    };
    if let Ok(model) = model {
        score(&model).ok();
    }
});

/// Stands in for the Python package, with a schema that any split fits.
fn assemble(Foreign { trees, round_ends, .. }: Foreign) -> hedgerow::Result<Model> {
    let column = json!({"name": null, "kind": "code", "precision": "float32"});
    let column = Arc::new(serde_json::from_value(column).expect("it is a column"));
    let schema = Arc::new(Schema { columns: vec![column; 8], ..Schema::default() });
    let link = Program::from_json(r#"{"steps": ["margin"], "results": [0]}"#)?;
    Model::new(Parts {
        schema,
        intercepts: vec![0.0; 3],
        trees,
        round_ends,
        link,
        is_averaged: false,
    })
}

fn score(model: &Model) -> hedgerow::Result<()> {
    let scorer = model.scorer(0..model.rounds())?;
    let value = |(row, column): (usize, usize)| [f64::NAN, -1.0, 0.0, 1.0, 2.5][(row + column) % 5];
    let values = Array2::from_shape_fn((40, model.schema.columns.len()), value);
    let matrix = Matrix::new(Table::Array(Box::new(values.view())), &model.schema, None)?;
    let predict = |threads: &Threads| scorer.predict(&matrix, None, Scale::Response, threads);
    let scores = Threads::run(None, 0, || false, predict)?;
    let first = scorer.predict_row(&values.row(0).to_vec(), None, Scale::Response)?;
    assert!(first.iter().zip(scores).all(|(a, b)| *a == b || (a.is_nan() && b.is_nan())));
    Ok(())
}
