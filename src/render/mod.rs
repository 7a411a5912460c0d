//! Prints the report, with one file for each format.

mod json;
mod text;

use std::io::stdout;

use anyhow::Result;

use crate::options::{Common, Format};
use crate::report::Report;

pub fn report(report: &Report, options: &Common) -> Result<()> {
    match options.format {
        Format::Text => crate::print(anstream::stdout(), text::render(report, options.verbose).as_bytes()),
        Format::Json => crate::print(stdout(), &json::render(report)?),
    }
}

/// The patch, byte for byte. What it cannot tell goes to standard error.
pub fn diff(report: &Report) -> Result<()> {
    crate::print(stdout(), &report.patch)?;
    if report.patch.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"--- a/../")) {
        crate::tell(
            "note: `git apply` refuses paths outside the working directory; run cufix from a folder above them",
        );
    }
    crate::print(anstream::stderr(), text::beside_diff(report).as_bytes())
}
