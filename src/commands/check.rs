//! The default command: analyse, write what was asked for, report.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use cufix_ir::deadline::Deadline;

use crate::bot::review::Reviewer;
use crate::cli::options::{Check, Common};
use crate::pipeline::{self, unit};
use crate::project::baseline;
use crate::render::early::EarlyText;
use crate::render::format::{Format, RenderOptions};
use crate::render::{self, words};
use crate::report::exit::Exit;
use crate::runtime::{console, interrupt, write};
use crate::verify::regression;

pub fn run(check: &Check, common: &Common) -> Result<Exit> {
    check.write_baseline.iter().try_for_each(|file| baseline::check_target(file))?;
    let reviewer = check.suggest.map(|number| Reviewer::new(number.get())).transpose()?;
    let (deadline, early) = (Arc::new(Deadline::after(check.time_limit)), EarlyText::default());
    let options = RenderOptions { verbose: common.verbose, notes: check.notes };
    let is_text = common.format.name == Format::default().name && !check.diff;
    interrupt::stops(&deadline);
    let mut report = pipeline::run(check, common, &deadline, &|part, pending| {
        if is_text {
            early.add(part, pending, &options);
        }
    })?;
    let is_interrupted = || deadline.is_interrupted.load(Ordering::Relaxed);
    let changes = report.patched.iter().map(|(path, new)| write::Change { path, old: &report.texts[path].bytes, new });
    let regression =
        match ((check.write || reviewer.is_some()) && !is_interrupted() || check.diff) && !report.patched.is_empty() {
            true => regression::find(&report, check, common, &unit::compiler(&common.build)?)?,
            false => None,
        };
    let outcome = if check.write { "was not applied" } else { "is withheld" };
    regression.iter().for_each(|why| console::notice(format_args!("error: the patch {outcome}: {why}")));
    let writes = check.write && regression.is_none() && !is_interrupted();
    let applied = if writes && check.stdin.is_none() { write::apply(&changes.collect::<Vec<_>>()) } else { Ok(()) };
    report.written = writes && applied.is_ok() && !report.patch.is_empty();
    if regression.is_some() && check.stdin.is_some() {
        report.patched_source.clone_from(&check.stdin);
    }
    if check.diff && regression.is_some() {
        report.patch.clear();
    }
    if let Some(input) = check.stdin.as_ref().filter(|_| check.write && !check.diff) {
        let text = report.patched_source.as_ref().filter(|_| writes).unwrap_or(input);
        render::print_source(text, &report, common.format, &options)
    } else if check.diff {
        render::print_diff(&report)
    } else {
        render::print_rest(&report, common.format, &options, &early)
    }?;
    reviewer.filter(|_| regression.is_none() && !is_interrupted()).inspect(|reviewer| reviewer.suggest(&report));
    if let Some(file) = check.write_baseline.as_ref().filter(|_| !is_interrupted()) {
        let count = baseline::write(file, &report)?;
        console::notice(format_args!("{} lists {}", file.display(), words::counted(count, "finding")));
        report.findings.clear();
    }
    applied.map(|()| report.exit())
}
