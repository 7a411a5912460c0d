//! CUDA source in the strings of a Python file, and the way back from it to that file.
//!
//! The file is never run. Its syntax tree is interpreted over values that may be unknown, and each byte of a string keeps
//! the place that it came from. Both arms of an undecided branch are taken, and what differs becomes a choice.
//!
//! Blind spots: other Python files, a list or a dict that is changed through another name, and decorators.

mod builtins;
mod calls;
mod control;
mod expressions;
mod file;
mod formats;
mod launcher;
mod libraries;
mod literal;
mod operators;
mod reader;
mod statements;
#[cfg(test)]
mod tests;
mod traced;
mod value;
mod variables;
mod write_back;

pub use file::{CudaString, PythonFile};
pub use libraries::names_compiler;
pub use write_back::Unwritable;
