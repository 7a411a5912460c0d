//! The only code that calls Z3. A [`Query`] goes in and an [`Answer`] comes out, both as plain data.
//!
//! Budgets count Z3's own units of work and not seconds, so an answer repeats.

mod arithmetic;
pub mod audit;
mod bit_vectors;
mod check;
mod cover;
mod encoding;
mod lemmas;
mod query;
mod smt_lib;
#[cfg(test)]
mod tests;

pub use check::{Solver, in_fresh_context, version};
pub use cover::cheapest_cover;
pub use query::{Answer, Axiom, Method, Model, Number, Query};
