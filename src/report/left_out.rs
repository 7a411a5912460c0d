//! What a build had to do without, and the kinds of code that `#if` can hide.
//!
//! The JSON format fixes both as strings. The pipeline builds these types, and the report stores their text.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// How one build of one file went. It becomes an entry of `Report::files`.
pub struct FileOutcome {
    pub path: Arc<Path>,
    /// Why the file counts as not analysed.
    pub failure: Option<String>,
    pub left_out: Vec<(LeftOutKind, String)>,
}

impl FileOutcome {
    pub fn analysed(path: Arc<Path>) -> FileOutcome {
        FileOutcome { path, failure: None, left_out: Vec::new() }
    }

    pub fn failed(path: Arc<Path>, reason: String) -> FileOutcome {
        FileOutcome { failure: Some(reason), ..FileOutcome::analysed(path) }
    }
}

/// In the order of listing. A list may be cut short, so what the user can act on at once comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LeftOutKind {
    /// An absent header that an `-I` for one of the searched folders would supply.
    HeaderInProject,
    Header,
    /// Code that did not compile, or PyTorch's headers.
    Code,
}

/// What makes an inactive `#if` branch worth reporting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InactiveContent {
    Kernel,
    Barrier,
    SharedAccess,
}

impl InactiveContent {
    /// Reads a value of `inactive[].holds`.
    pub fn from_name(name: &str) -> Option<InactiveContent> {
        [Self::Kernel, Self::Barrier, Self::SharedAccess].into_iter().find(|content| content.to_string() == name)
    }
}

impl fmt::Display for InactiveContent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            InactiveContent::Kernel => "kernel",
            InactiveContent::Barrier => "barrier",
            InactiveContent::SharedAccess => "shared access",
        })
    }
}
