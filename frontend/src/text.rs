//! Reads a file of settings or flags.

use std::io;
use std::path::Path;

/// A byte that is not UTF-8, as in a Latin-1 comment, costs only its own character.
pub fn read_text(path: &Path) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let text = String::from_utf8_lossy(&std::fs::read(path)?).trim_start_matches('\u{feff}').to_owned();
    if text.contains('\0') { Err(io::Error::other("it is UTF-16, or not text; save it as UTF-8")) } else { Ok(text) }
}
