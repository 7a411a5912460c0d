//! `CUFIX_LOG`: prints the `tracing` spans and events of all the crates on standard error.

use std::ffi::OsStr;

use anyhow::{Context, Result};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::prelude::*;

const VARIABLE: &str = "CUFIX_LOG";
const CRATES: [&str; 7] =
    ["cufix", "cufix_detect", "cufix_frontend", "cufix_ir", "cufix_prove", "cufix_rewrite", "cufix_synthesize"];

/// Installs the subscriber if the variable is set. It starts no thread, so the process can still fork.
pub fn install() -> Result<()> {
    let Some(value) = std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) else { return Ok(()) };
    let filter = parse(&value).with_context(|| {
        format!(
            "{VARIABLE}: cannot read `{}`; expected a level (off, error, warn, info, debug or trace), or a list such \
             as `info,cufix_prove=debug`; the crates are {}",
            value.display(),
            CRATES.join(", ")
        )
    })?;
    // A span's closing line carries its time.
    let lines = tracing_subscriber::fmt::layer().with_span_events(FmtSpan::CLOSE).with_timer(uptime());
    Ok(tracing_subscriber::registry().with(lines.with_writer(std::io::stderr)).with(filter).try_init()?)
}

/// `Targets` takes any word for a module's name, so a misspelt level would silently log nothing.
fn parse(value: &OsStr) -> Option<Targets> {
    let targets: Targets = value.to_str()?.replace(' ', "").parse().ok()?;
    let is_ours = |target: &str| target.split("::").next().is_some_and(|name| CRATES.contains(&name));
    let is_valid = targets.iter().all(|(target, _)| is_ours(target));
    is_valid.then_some(targets)
}
