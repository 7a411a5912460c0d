//! The command line, as clap parses it. `commands` acts on it.

pub mod options;
pub mod values;
