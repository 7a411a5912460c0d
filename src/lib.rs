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

mod analysis;
mod annotations;
mod arguments;
mod assumptions;
mod baseline;
mod bot;
mod check;
mod describe;
mod doctor;
mod gaps;
mod includes;
mod inputs;
mod interrupt;
mod launches;
mod manual;
mod merge;
mod options;
mod overrides;
mod picture;
mod project;
mod recall;
mod render;
mod replay;
pub mod report;
mod settings;
mod shard;
mod simulate;
mod slips;
mod supervisor;
mod units;
mod unseen;
mod verify;
mod work;
mod write;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::options::{Command, CommandLine};
pub use crate::report::Report;

/// The command's exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Clean = 0,
    Findings = 1,
    Unusable = 2,
    Incomplete = 3,
}

/// Analyses the files and folders that the words name, with their options. Paths start from the working directory.
pub fn analyse(words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Report> {
    let line = CommandLine::try_parse_from(std::iter::once("cufix".into()).chain(words.into_iter().map(Into::into)))?;
    let writes = line.check.write || line.check.write_baseline.is_some();
    ensure!(line.command.is_none() && !writes, "`analyse` takes no subcommand, and no option that writes a file");
    work::on_threads(line.common.jobs, || check::report(&line.check, &line.common))
}

/// The whole `cufix` command. It forks, so it must be called before any thread starts.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let line = CommandLine::read();
    let refuse = |error: anyhow::Error| {
        tell(format_args!("error: {error:#}"));
        Exit::Unusable as u8
    };
    let worker = |scratch: &Path| interrupt::with_cleanup(scratch, || run(line)).map_or_else(refuse, |exit| exit as u8);
    ExitCode::from(supervisor::run(worker).unwrap_or_else(refuse))
}

fn run(line: CommandLine) -> Result<Exit> {
    match &line.command {
        None => work::on_threads(line.common.jobs, || check::run(&line.check, &line.common)),
        Some(Command::Simulate(options)) => work::on_threads(options.common.jobs, || simulate::run(options)),
        Some(Command::Verify(options)) => work::on_threads(options.common.jobs, || verify::run(options)),
        Some(Command::Doctor(headers)) => doctor::run(headers),
        Some(Command::Pr(options)) => work::on_threads(options.jobs, || bot::run(options)),
        Some(Command::Merge(options)) => merge::run(options),
        Some(Command::Explain { rule }) => manual::show(manual::explanation(rule).as_bytes()),
        Some(Command::Completions { shell }) => manual::show(&manual::completions(*shell)),
        Some(Command::Man) => manual::show(&manual::page()?),
    }
}

/// A line on standard error.
fn tell(message: impl std::fmt::Display) {
    _ = writeln!(std::io::stderr(), "cufix: {message}");
}

/// A reader that has had enough, such as `head`, is no error.
fn print(mut output: impl Write, bytes: &[u8]) -> Result<()> {
    match output.write_all(bytes).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}
