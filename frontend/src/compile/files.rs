//! Sets of source files, and changes to them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cufix_rewrite::{Edit, Source};

/// The user's own files that a compile read.
pub type Sources = BTreeMap<Arc<Path>, Arc<Source>>;

/// Text that stands in for files on disk.
pub type Overlay = BTreeMap<Arc<Path>, Vec<u8>>;

pub type Edits = BTreeMap<Arc<Path>, Vec<Edit>>;

/// Starts a file that cufix makes up, so that its code does not count as the user's.
pub const SYSTEM_HEADER: &str = "#pragma clang system_header\n";
