//! Reads clang's error messages.

use std::path::Path;
use std::sync::LazyLock;

use cufix_ir::Location;
use regex::Regex;

static LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(.+?):(\d+):(\d+): |[^ ]+: )?(fatal error|error|note): (.*)$").expect("a fixed pattern")
});

/// One of clang's errors. Its words are read here, once, so that no caller has to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub message: String,
    pub kind: DiagnosticKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DiagnosticKind {
    /// An instantiation that `--instantiate` asked for does not compile.
    Instantiate,
    /// A directive failed while a header was absent, and was skipped.
    Directive,
    UnknownType,
    Undeclared,
    /// It speaks of `typeof`, as it does when a contract's probe is given something that is not a number.
    Typeof,
    Other,
}

impl Diagnostic {
    pub(crate) fn new(message: &str) -> Diagnostic {
        let kind = match message {
            _ if message.starts_with("unknown type name") => DiagnosticKind::UnknownType,
            _ if message.contains("undeclared") => DiagnosticKind::Undeclared,
            _ if message.contains("typeof") => DiagnosticKind::Typeof,
            _ => DiagnosticKind::Other,
        };
        Diagnostic { message: message.to_owned(), kind }
    }

    pub(crate) fn of_instantiation(message: &str) -> Diagnostic {
        Diagnostic { message: format!("--instantiate: {message}"), kind: DiagnosticKind::Instantiate }
    }

    pub(crate) fn of_directive(message: &str) -> Diagnostic {
        Diagnostic { message: message.to_owned(), kind: DiagnosticKind::Directive }
    }

    /// The names and types that clang puts in single quotes.
    pub fn quoted_names(&self) -> impl Iterator<Item = &str> {
        static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\B'([^']+)'").expect("a fixed pattern"));
        QUOTED.captures_iter(&self.message).map(|parts| parts.extract::<1>().1[0])
    }
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    /// Where it is, then each expansion or instantiation that led there.
    pub locations: Vec<Location>,
    /// Where the macros that hold it spell it, the outermost first.
    pub spellings: Vec<Location>,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.locations.first() {
            Some(location) => write!(f, "{location}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

pub fn errors(diagnostics: &str) -> Vec<Error> {
    let (mut errors, mut follows_error) = (Vec::<Error>::new(), false);
    for parts in diagnostics.lines().filter_map(|line| LINE.captures(line)) {
        let number = |group: usize| parts.get(group)?.as_str().parse().ok();
        let location = parts.get(1).zip(number(2).zip(number(3)));
        let location = location.map(|(path, (line, column))| Location {
            path: crate::paths::display_path(Path::new(path.as_str())),
            line,
            column,
        });
        let leads_here = ["in instantiation", "while substituting", "called by", "required here", "requested here"];
        let is_spelling = follows_error && parts[5].starts_with("expanded from");
        follows_error = is_spelling || &parts[4] != "note";
        if &parts[4] != "note" {
            let (message, locations) = (parts[5].to_owned(), location.into_iter().collect());
            errors.push(Error { message, locations, spellings: Vec::new() });
        } else if let Some(error) = errors.last_mut() {
            if is_spelling {
                error.spellings.extend(location);
            } else if leads_here.iter().any(|words| parts[5].contains(words)) {
                error.locations.extend(location);
            }
        }
    }
    errors
}

/// The first error, as one line.
pub fn summary(diagnostics: &str) -> String {
    errors(diagnostics).first().map_or_else(|| diagnostics.trim().to_owned(), ToString::to_string)
}

/// Whether the text is at fault, and not the machine: an error about a full disk, say, has no location.
pub fn blames_source(diagnostics: &str) -> bool {
    let errors = errors(diagnostics);
    !errors.is_empty() && errors.iter().all(|error| !error.locations.is_empty())
}

pub fn lacked_memory(diagnostics: &str) -> bool {
    ["out of memory", "bad_alloc"].iter().any(|words| diagnostics.contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_apostrophe_opens_no_quotation() {
        let diagnostic = Diagnostic::new("use of undeclared identifier 'k'; it isn't in 'ns::inner'");
        assert_eq!(diagnostic.kind, DiagnosticKind::Undeclared);
        assert_eq!(Vec::from_iter(diagnostic.quoted_names()), ["k", "ns::inner"]);
    }
}
