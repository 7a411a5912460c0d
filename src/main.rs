//! The `cufix` command: options and settings in, a report and a patch out.

mod annotations;
mod arguments;
mod assumptions;
mod check;
mod describe;
mod doctor;
mod gaps;
mod inputs;
mod launches;
mod options;
mod overrides;
mod project;
mod render;
mod replay;
mod report;
mod settings;
mod simulate;
mod units;
mod work;
mod write;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::options::{Command, CommandLine};

#[derive(Clone, Copy)]
enum Exit {
    Clean = 0,
    Findings = 1,
    Unusable = 2,
    Incomplete = 3,
}

fn main() -> ExitCode {
    let exit = run(CommandLine::read()).unwrap_or_else(|error| {
        tell(format_args!("error: {error:#}"));
        Exit::Unusable
    });
    ExitCode::from(exit as u8)
}

fn run(line: CommandLine) -> Result<Exit> {
    match &line.command {
        None => work::on_threads(line.common.jobs, || check::run(&line.check, &line.common)),
        Some(Command::Simulate(options)) => work::on_threads(options.common.jobs, || simulate::run(options)),
        Some(Command::Doctor(headers)) => doctor::run(headers),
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
