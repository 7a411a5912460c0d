//! Runs clang on one side of one file, as nvcc would take it.
//!
//! [`preprocessed`] finds the user's files and the absent headers, [`bitcode`] compiles on top of a [`prelude`] and
//! a [`preamble`], and [`recover`] compiles again without what failed.

mod bitcode;
mod budget;
pub mod diagnostics;
mod dialect;
pub mod environment;
mod expansions;
pub mod extras;
pub mod files;
pub mod generated;
pub mod heads;
pub mod hip;
mod hip_headers;
pub mod invocation;
pub mod lookups;
pub mod needed_arch;
mod opening;
mod preamble;
mod prelude;
pub mod preprocessed;
pub mod recover;
mod renumbering;
pub mod source_map;
pub mod stand_ins;
