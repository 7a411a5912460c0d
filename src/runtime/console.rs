//! Standard output and standard error.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};

/// Prints one line on standard error.
pub fn notice(message: impl Display) {
    _ = writeln!(std::io::stderr(), "cufix: {message}");
}

/// Writes and flushes. A reader that closes the pipe early, such as `head`, is not an error.
pub fn print(mut output: impl Write, bytes: &[u8]) -> Result<()> {
    match output.write_all(bytes).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}
