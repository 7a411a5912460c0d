//! A line of a source file, as reports name it.

use std::path::Path;
use std::sync::Arc;

use cufix_ir::Location;
use serde::{Deserialize, Serialize, Serializer};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Line {
    #[serde(serialize_with = "lossy_path")]
    pub path: Arc<Path>,
    pub line: u32,
}

impl From<&Location> for Line {
    fn from(place: &Location) -> Line {
        Line { path: place.path.clone(), line: place.line }
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.path.display(), self.line)
    }
}

/// JSON cannot carry a path that is not UTF-8.
pub(super) fn lossy_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
