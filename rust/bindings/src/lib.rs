//! `hedgerow._core`: borrows arrays, releases the GIL and translates errors.
//!
//! Settings, schemas and formulas cross as JSON. `python/hedgerow/_core.pyi` documents the API.

mod bins;
mod call;
mod cell;
mod data;
mod dump;
mod explain;
mod model;
mod row;
mod share;
mod table;
mod trainer;

use pyo3::prelude::*;

use crate::call::OrRaise;

/// Python aligns its objects no further than this, and `PyO3` does not check what they hold.
const _: () = {
    type Inline = (data::Listwise, data::Metrics, explain::Explainer, table::Matrix);
    type AlsoInline = (model::Foreign, model::Model, row::RowScorer, trainer::Trainer);
    assert!(align_of::<(Inline, AlsoInline)>() <= 16);
};

#[pymodule(gil_used = false)]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        bins::Bins,
        cell::plain_time,
        cores,
        data::{Listwise, Metrics, Targets},
        dump::{dump, questions},
        explain::{Explainer, nodes},
        instruction_set,
        model::{Foreign, Model, Program, load, ubjson_to_json},
        row::RowScorer,
        share::Share,
        table::{Matrix, Schema, is_tidy},
        trainer::Trainer,
    };

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        // A misspelt `HEDGEROW_SIMD` fails the import, instead of being ignored.
        instruction_set()?;
        module.add("NEARLY_ZERO", hedgerow::NEARLY_ZERO)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}

#[pyfunction]
fn instruction_set() -> PyResult<&'static str> {
    hedgerow::instruction_set().or_raise()
}

#[pyfunction]
fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, std::num::NonZero::get)
}
