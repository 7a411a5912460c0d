//! `cufix verify`: checks assertions and contracts, for one launch or for every size.
//!
//! [`driver`] reads a file's [`clauses`] and builds a [`case`] for each kernel and launch configuration. [`check`]
//! takes the cases through the rest: [`decide`] chooses the proofs to try, [`witness`] has the simulator confirm each
//! counterexample, [`vacuity`] withdraws the proofs that say nothing, and [`reporter`] words the verdicts.
//! [`regression`] runs all this before and after a patch, and [`emit`] writes the cases as a Dafny program instead.

mod case;
mod check;
mod clauses;
mod decide;
pub mod driver;
mod elements;
mod emit;
mod instrument;
mod log_checks;
mod reason;
pub mod regression;
mod reporter;
mod samples;
mod simulation;
mod vacuity;
mod verdict;
mod witness;
