//! Prints a report.
//!
//! A format is one file here that defines a `FORMAT`, and one entry in [`FORMATS`]. `--format`, `--help`, the manual
//! page and the shell completions all follow from that table. `github.rs` is the shortest to start from.

mod checkout;
pub mod early;
pub mod format;
mod github;
mod html;
mod json;
mod sarif;
mod text;
mod timeline;
pub mod words;

use std::io::stdout;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::PossibleValue;

use self::early::EarlyText;
use self::format::{Format, RenderOptions};
use crate::report::{Report, coverage};
use crate::runtime::console;

const FORMATS: &[Format] = &[text::FORMAT, json::FORMAT, sarif::FORMAT, github::FORMAT, html::FORMAT];

impl Default for Format {
    fn default() -> Format {
        text::FORMAT
    }
}

impl ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Format] {
        FORMATS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).help(self.help))
    }
}

/// Prints the report on standard output, and its warnings on standard error.
pub fn print_report(report: &Report, format: Format, options: &RenderOptions) -> Result<()> {
    print_rest(report, format, options, &EarlyText::default())
}

/// As [`print_report`], less what has been printed early.
pub fn print_rest(report: &Report, format: Format, options: &RenderOptions, early: &EarlyText) -> Result<()> {
    let _stage = tracing::info_span!("stage", name = "rendering").entered();
    print_warnings(report);
    let whole = (format.render)(report, options);
    let text = early.rest(&whole);
    match format.is_styled {
        true => console::print(anstream::stdout(), text.as_bytes()),
        false => console::print(stdout(), text.as_bytes()),
    }
}

/// Prints the patch, byte for byte. The rest of the report goes to standard error.
pub fn print_diff(report: &Report) -> Result<()> {
    print_warnings(report);
    console::print(stdout(), &report.patch)?;
    if report.patch.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"--- a/../")) {
        console::notice(
            "note: `git apply` refuses paths outside the working directory; run cufix from a folder above them",
        );
    }
    console::print(anstream::stderr(), text::beside_diff(report).as_bytes())
}

/// Prints source text, byte for byte. The report goes to standard error.
pub fn print_source(text: &[u8], report: &Report, format: Format, options: &RenderOptions) -> Result<()> {
    print_warnings(report);
    console::print(stdout(), text)?;
    console::print(anstream::stderr(), (format.render)(report, options).as_bytes())
}

pub fn print_warnings(report: &Report) {
    report.warnings.iter().for_each(|warning| console::notice(format_args!("warning: {}", words::printable(warning))));
}

/// Lists the gaps and omissions on standard error, for a command that prints no report.
pub fn print_not_covered(report: &Report) {
    let gaps = coverage::gaps(report).map(|(at, why)| format!("{at}: {why}"));
    let lines = gaps.chain(coverage::omissions(report).into_iter().map(|omission| omission.to_string()));
    lines.for_each(|line| console::notice(line.replace(char::is_control, " ")));
}
