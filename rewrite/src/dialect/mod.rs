//! Edits that turn what nvcc accepts into what clang accepts, with the same meaning.
//!
//! They are only ever applied to the text that clang reads, and move no line. The names that they bring in are those of
//! the front end's `cufix_respelled.h`.

mod assembly;
mod refusals;
mod spaces;

pub use refusals::Refusal;
