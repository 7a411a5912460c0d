//! `--since`: what has changed, which files that can affect, and a copy of the old version. Nothing here compiles a file.
//!
//! [`changes`] asks git, [`graph`] follows the includes and [`links`] the calls. [`scope`] joins their answers.

pub mod changes;
mod graph;
mod links;
pub mod old_tree;
pub mod scope;
