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
