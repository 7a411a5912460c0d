//! Prints the report, with one file for each format.

mod json;
mod text;

use std::io::stdout;

use anyhow::Result;

use crate::options::Format;
use crate::report::Report;

pub fn report(report: &Report, format: Format) -> Result<()> {
    match format {
        Format::Text => crate::print(anstream::stdout(), text::render(report).as_bytes()),
        Format::Json => crate::print(stdout(), &json::render(report)?),
    }
}

/// The patch, byte for byte. What it cannot tell goes to standard error.
pub fn diff(report: &Report) -> Result<()> {
    crate::print(stdout(), &report.patch)?;
    crate::print(anstream::stderr(), text::beside_diff(report).as_bytes())
}
