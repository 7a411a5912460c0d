//! Finds and repairs synchronization bugs in CUDA source, without a GPU.
//!
//! [`analyse`] takes the words of a `cufix` command line and gives the [`Report`]. It prints no report and changes no
//! source file.
//!
//! ```
//! let report = cufix::analyse(["examples/reverse.cu", "--only", "bugs"])?;
//!
//! assert_eq!(report.findings[0].rule, "data-race");
//! for (path, text) in &report.patched {
//!     assert!(path.ends_with("reverse.cu") && String::from_utf8_lossy(text).contains("__syncthreads();"));
//! }
//! assert_eq!(report.patched.len(), 1);
//! # anyhow::Ok(())
//! ```

// Data flows through the modules in this order: `cli` parses the command line, `commands` acts on it, `project` reads
// the user's files and settings, `since` finds those that a change can affect, `pipeline` (or `verify`) analyses them
// into a `report`, and `render` prints that or `bot` makes pull requests of it. `second_opinion` reviews the proofs,
// and `git` and `runtime` serve them all.

mod bot;
mod cli;
mod commands;
mod git;
mod pipeline;
mod project;
mod render;
pub mod report;
mod runtime;
mod second_opinion;
mod since;
mod verify;

use std::ffi::OsString;

use anyhow::{Result, ensure};
use clap::Parser;
use cufix_ir::deadline::Deadline;

use crate::cli::options::CommandLine;
#[doc(hidden)]
pub use crate::commands::main;
pub use crate::report::Report;
pub use crate::report::exit::Exit;
use crate::runtime::parallel;

/// Analyses the files and folders that the words name, with their options. Paths start from the working directory.
pub fn analyse(words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Report> {
    let line = CommandLine::try_parse_from(std::iter::once("cufix".into()).chain(words.into_iter().map(Into::into)))?;
    let writes =
        line.check.write || line.check.write_baseline.is_some() || line.check.second_opinion.emit_proof.is_some();
    ensure!(line.command.is_none() && !writes, "`analyse` takes no subcommand, and no option that writes a file");
    ensure!(!line.dump_ir, "`analyse` prints nothing, so it takes no --dump-ir");
    ensure!(line.check.suggest.is_none(), "`analyse` sends nothing, so it takes no --suggest");
    parallel::with_pool(line.common.jobs, || {
        pipeline::run(&line.check, &line.common, &Deadline::after(line.check.time_limit).into(), &|_, _| {})
    })
}
