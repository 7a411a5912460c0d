//! Finds what a run did not analyse, so that none of it is taken for clean.
//!
//! Code that was not compiled can only be judged by its text. These checks are heuristics, and all that they can do
//! is to mark a file as failed or a kernel as incomplete.

pub mod compile_errors;
pub mod file_status;
pub mod hidden_kernels;
pub mod inactive;
pub mod missing_code;
