//! The only place that changes a user's file.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

pub struct Change<'a> {
    pub path: &'a Path,
    pub old: &'a [u8],
    pub new: &'a [u8],
}

/// Every new file is complete on disk before any takes an old one's place.
pub fn apply(changes: &[Change]) -> Result<()> {
    let failure = |change: &Change| format!("cannot write {}", change.path.display());
    let staged = changes.iter().map(|change| stage(change).with_context(|| failure(change)));
    let staged = staged.collect::<Result<Vec<_>>>().context("no file was changed")?;
    for (change, (copy, target)) in changes.iter().zip(staged) {
        copy.persist(target).with_context(|| failure(change))?;
    }
    Ok(())
}

/// A link stays a link: the file that it leads to is the one replaced.
fn stage(change: &Change) -> Result<(NamedTempFile, PathBuf)> {
    let target = change.path.canonicalize()?;
    let metadata = target.metadata()?;
    let mut copy = tempfile::Builder::new().prefix(".cufix-").tempfile_in(target.parent().unwrap_or(&target))?;
    copy.write_all(change.new)?;
    // Only root may give a file away; anyone else may still keep its group.
    _ = std::os::unix::fs::fchown(copy.as_file(), None, Some(metadata.gid()));
    _ = std::os::unix::fs::fchown(copy.as_file(), Some(metadata.uid()), None);
    copy.as_file().set_permissions(metadata.permissions())?;
    copy.as_file().sync_all()?;
    ensure!(fs::read(&target)? == change.old, "it changed after cufix read it; run cufix again");
    Ok((copy, target))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_changed_file_stops_every_write() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = ["a.cu", "b.cu"].map(|name| folder.path().join(name));
        fs::write(&first, "as read").unwrap();
        fs::write(&second, "edited since").unwrap();

        let error =
            apply(&[&first, &second].map(|path| Change { path, old: b"as read", new: b"patched" })).unwrap_err();

        assert!(format!("{error:#}").contains("b.cu: it changed after cufix read it"), "{error:#}");
        assert_eq!([first, second].map(|path| fs::read_to_string(path).unwrap()), ["as read", "edited since"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
