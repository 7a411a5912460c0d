//! The two small languages of `cufix:` comments, conditions and protocols, over one tokenizer.
//!
//! [`parser`] is the only parser of conditions. `cufix verify` gives its [`formula`] the types that clang finds. For
//! the other commands [`launch`] turns the same tree into an expression over a launch's integers.

pub mod formula;
pub mod launch;
mod parser;
pub mod protocol;
pub mod tokens;
