//! Which files include which, by their text and their plain names, for files that cannot be compiled.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;

pub type Paths = BTreeSet<Arc<Path>>;

static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"#\s*include\s*["<]([^">\n]+)"#).expect("a fixed pattern"));

/// A file's text; empty if the file cannot be read.
pub fn text_of(path: &Path) -> String {
    let bytes = path.is_file().then(|| std::fs::read(path).ok()).flatten();
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}

/// The headers that a text includes, as it spells them.
pub fn named_in(text: &str) -> impl Iterator<Item = &Path> {
    INCLUDE.captures_iter(text).filter_map(|found| Some(Path::new(found.get(1)?.as_str())))
}

fn headers_of(path: &Path) -> Vec<PathBuf> {
    named_in(&text_of(path)).map(Path::to_owned).collect()
}

fn names(headers: &[PathBuf], file: &Path) -> bool {
    headers.iter().any(|header| header.file_name() == file.file_name())
}

/// `start`, and those of `files` that it may include through any number of them.
pub fn included_by(start: &Paths, files: &Paths) -> Paths {
    closure(start, |known| {
        let headers = headers_of(known);
        files.iter().filter(|file| names(&headers, file)).cloned().collect()
    })
}

/// `start`, and those of `files` that may include it through any number of them.
pub fn including(start: &Paths, files: &Paths) -> Paths {
    let lists: Vec<_> = files.iter().map(|file| (file, headers_of(file))).collect();
    closure(start, |known| lists.iter().filter(|(_, all)| names(all, known)).map(|&(file, _)| file.clone()).collect())
}

/// `start`, and all that `next` reaches from it.
pub fn closure(start: &Paths, next: impl Fn(&Path) -> Vec<Arc<Path>>) -> Paths {
    let (mut found, mut pending) = (start.clone(), Vec::from_iter(start.iter().cloned()));
    while let Some(known) = pending.pop() {
        pending.extend(next(&known).into_iter().filter(|file| found.insert(file.clone())));
    }
    found
}
