//! The entry point of the binary, and the commands. Each one gets its result from the modules below, and prints it.

mod check;
mod doctor;
mod dump_ir;
mod explain;
mod manual;
mod simulate;
mod simulate_host;

use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::cli::options::{Command, CommandLine, Common, Merge};
use crate::cli::values::Subject;
use crate::project::inputs::STDIN;
use crate::render::format::RenderOptions;
use crate::report::exit::Exit;
use crate::report::{Report, merge};
use crate::runtime::{console, interrupt, logging, parallel, supervisor};
use crate::{bot, render, verify};

/// The whole `cufix` command. It forks, so it must be called before any thread starts.
pub fn main() -> ExitCode {
    let mut line = CommandLine::read();
    let fail = |error: anyhow::Error| {
        console::notice(format_args!("error: {error:#}"));
        Exit::Unusable as u8
    };
    // Ahead of the fork, since a worker may be started again.
    if line.check.paths.iter().any(|path| path.as_os_str() == STDIN) {
        let mut bytes = Vec::new();
        if let Err(error) = std::io::stdin().read_to_end(&mut bytes).context("cannot read standard input") {
            return fail(error).into();
        }
        line.check.stdin = Some(bytes);
    }
    let worker = |scratch: &Path| interrupt::with_cleanup(scratch, || run(line)).map_or_else(fail, |exit| exit as u8);
    ExitCode::from(logging::install().and_then(|()| supervisor::run(worker)).unwrap_or_else(fail))
}

fn run(line: CommandLine) -> Result<Exit> {
    let CommandLine { command, check, dump_ir, common } = &line;
    match command {
        None if *dump_ir => parallel::with_pool(common.jobs, || dump_ir::run(check, common)),
        None => parallel::with_pool(common.jobs, || check::run(check, common)),
        Some(Command::Simulate(options)) => print(&options.common, || simulate::report(options)),
        Some(Command::SimulateHost(options)) => print(&options.common, || simulate_host::report(options)),
        Some(Command::Verify(options)) if options.emit.is_some() => {
            parallel::with_pool(options.common.jobs, || verify::driver::emit(options))
        }
        Some(Command::Verify(options)) => print(&options.common, || verify::driver::report(options)),
        Some(Command::Doctor(headers)) => doctor::run(headers),
        Some(Command::Pr(options)) => parallel::with_pool(options.jobs, || bot::run(options)),
        Some(Command::Merge(options)) => merge_shards(options),
        Some(Command::Explain(options)) => match &options.subject {
            Subject::Rule(rule) => manual::show(rule.explanation().as_bytes()),
            Subject::Barrier(at) => parallel::with_pool(options.common.jobs, || explain::run(at, options)),
        },
        Some(Command::Completions { shell }) => manual::show(&manual::completions(*shell)),
        Some(Command::Man) => manual::show(&manual::page()?),
    }
}

/// Runs a command that only makes a report.
fn print(common: &Common, command: impl FnOnce() -> Result<Report> + Send) -> Result<Exit> {
    parallel::with_pool(common.jobs, || {
        let report = command()?;
        // A replay has to show its finding, even if that is a note.
        render::print_report(&report, common.format, &RenderOptions { verbose: common.verbose, notes: true })?;
        Ok(report.exit())
    })
}

fn merge_shards(options: &Merge) -> Result<Exit> {
    let report = merge::merge_files(&options.reports)?;
    match options.diff {
        true => render::print_diff(&report)?,
        false => render::print_report(
            &report,
            options.format,
            &RenderOptions { verbose: options.verbose, notes: options.notes },
        )?,
    }
    Ok(report.exit())
}
