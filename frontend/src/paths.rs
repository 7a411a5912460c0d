//! The one spelling of a path that reports and patches use.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// Relative to the working directory. Links are resolved unless that would lead out of it.
pub fn display_path(path: &Path) -> Arc<Path> {
    let Ok((here, real)) = std::env::current_dir().and_then(|here| Ok((here, path.canonicalize()?))) else {
        return path.into();
    };
    let mut plain = PathBuf::new();
    for part in here.join(path).components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    let keep_links = !real.starts_with(&here) && plain.canonicalize().is_ok_and(|target| target == real);
    let chosen = if keep_links { plain } else { real };
    pathdiff::diff_paths(&chosen, &here).unwrap_or(chosen).into()
}
