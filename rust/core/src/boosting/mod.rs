//! One round after another: gradients, new trees, and the margins of every set of rows.

mod dropout;
mod trainer;
mod validation;

pub use trainer::{Derivatives, Tables, Trainer};
pub use validation::{Metrics, Route, Validation};
