//! The only place that changes a user's file.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

const READER_WAIT: Duration = Duration::from_secs(5);

static CHANGED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Which files have been changed so far, for an error message.
pub fn changed_files() -> String {
    match &CHANGED.lock().unwrap_or_else(PoisonError::into_inner)[..] {
        [] => "no file was changed".to_owned(),
        changed => format!("these files were changed: {}", changed.join(", ")),
    }
}

pub struct Change<'a> {
    pub path: &'a Path,
    pub old: &'a [u8],
    pub new: &'a [u8],
}

/// Every new file is complete on disk before any takes an old one's place.
pub fn apply(changes: &[Change]) -> Result<()> {
    let _busy = cufix_frontend::process::uninterrupted();
    let failure = |change: &Change| format!("cannot write {}", change.path.display());
    let staged = changes.iter().map(|change| stage(change).with_context(|| failure(change)));
    let staged = staged.collect::<Result<Vec<_>>>().context("no file was changed")?;
    for (change, (copy, target)) in changes.iter().zip(staged) {
        copy.persist(target).with_context(|| failure(change)).with_context(changed_files)?;
        CHANGED.lock().unwrap_or_else(PoisonError::into_inner).push(change.path.display().to_string());
    }
    Ok(())
}

/// A pipe or a terminal, which holds nothing that could be lost.
pub fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.file_type().is_fifo() || it.file_type().is_char_device())
}

/// Writes a file of cufix's own, whole or not at all.
pub fn replace(path: &Path, text: &[u8]) -> Result<()> {
    if is_stream(path) {
        // Opening a named pipe waits for its reader.
        let ((sender, opened), pipe) = (mpsc::channel(), path.to_owned());
        std::thread::spawn(move || sender.send(fs::File::options().write(true).open(pipe)));
        return Ok(opened.recv_timeout(READER_WAIT).ok().context("nothing reads the pipe")??.write_all(text)?);
    } else if !path.exists() {
        fs::File::create(path)?;
    }
    apply(&[Change { path, old: &fs::read(path)?, new: text }])
}

/// A link stays a link: the file that it leads to is the one replaced.
fn stage(change: &Change) -> Result<(NamedTempFile, PathBuf)> {
    let target = change.path.canonicalize()?;
    let metadata = target.metadata()?;
    ensure!(!metadata.permissions().readonly(), "it is read-only");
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
