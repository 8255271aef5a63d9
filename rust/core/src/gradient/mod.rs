//! From margins to gradients that add up exactly.

mod exact_sum;
mod grid;
mod machine;
mod means;
mod packing;
mod pair;
mod program;
mod rounded;
mod table;
#[cfg(test)]
mod tests;

pub use exact_sum::{ExactSum, exact_total};
pub use grid::Grid;
pub use machine::Machine;
pub use packing::{Packed, Packing};
pub use pair::Pair;
pub use program::Program;
pub use rounded::{Limb, Rounded};
pub use table::{Gradients, store_weighted};
