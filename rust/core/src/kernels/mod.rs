//! The inner loops, and the only `unsafe` code.
//!
//! Each kernel is written once, as plain Rust or on portable vectors, and [`vectorized!`]
//! compiles it for every instruction set and picks one at run time. No kernel fuses a multiply
//! with an add or calls the platform's `exp` or `log`, so all instruction sets give the same bits.

pub mod accumulate;
pub mod accumulate_listed;
pub mod crown;
pub mod lanes;
pub mod math;
pub mod memory;
pub mod partition;
pub mod scan;
pub mod search;
mod simd;
pub mod sorted;
pub mod sorting;
pub mod stand;
pub mod store;
#[cfg(test)]
mod tests;
pub mod transpose;
pub mod twigs;

pub use simd::instruction_set;
#[cfg(test)]
pub use simd::testing::on_every_instruction_set;
pub(crate) use simd::{level, vectorized};
