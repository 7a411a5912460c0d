//! Reads clang's error messages.

use std::path::Path;
use std::sync::LazyLock;

use cufix_ir::Location;
use regex::Regex;

static LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(.+?):(\d+):(\d+): |[^ ]+: )?(fatal error|error|note): (.*)$").expect("a fixed pattern")
});

#[derive(Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    /// Where it is, then each expansion or instantiation that led there.
    pub places: Vec<Location>,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.places.first() {
            Some(place) => write!(f, "{place}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

pub fn errors(diagnostics: &str) -> Vec<Error> {
    let mut errors: Vec<Error> = Vec::new();
    for parts in diagnostics.lines().filter_map(|line| LINE.captures(line)) {
        let number = |group: usize| parts.get(group)?.as_str().parse().ok();
        let place = parts.get(1).zip(number(2).zip(number(3)));
        let place = place.map(|(path, (line, column))| Location {
            path: crate::display_path(Path::new(path.as_str())),
            line,
            column,
        });
        let leads_here = ["in instantiation", "while substituting", "called by", "required here", "requested here"];
        if &parts[4] != "note" {
            errors.push(Error { message: parts[5].to_owned(), places: place.into_iter().collect() });
        } else if let Some(error) =
            errors.last_mut().filter(|_| leads_here.iter().any(|words| parts[5].contains(words)))
        {
            error.places.extend(place);
        }
    }
    errors
}

/// The first error, as one line.
pub fn summary(diagnostics: &str) -> String {
    errors(diagnostics).first().map_or_else(|| diagnostics.trim().to_owned(), ToString::to_string)
}

/// Whether the text is at fault, and not the machine: an error about a full disk, say, has no place.
pub fn blames_source(diagnostics: &str) -> bool {
    let errors = errors(diagnostics);
    !errors.is_empty() && errors.iter().all(|error| !error.places.is_empty())
}

pub fn lacked_memory(diagnostics: &str) -> bool {
    ["out of memory", "bad_alloc"].iter().any(|words| diagnostics.contains(words))
}
