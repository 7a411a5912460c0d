//! CUDA source that is no file of its own: a string in a Python file, or standard input.
//!
//! Such an *extract* is copied into the cache and analysed there as any file is. Its *container* is the file that the
//! user knows, and that the report names in the end.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use cufix_frontend::{Flags, cache_folder, digest, display_path, write_whole};
use cufix_rewrite::Text;
use cufix_rewrite::python::{CudaString, PythonFile, Unwritable};

use super::includes;

/// A copy that has not been used for so long is deleted.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Container {
    pub path: Arc<Path>,
    content: Content,
}

enum Content {
    Python(PythonFile),
    Cuda(Text),
}

pub struct Extract {
    pub container: Arc<Container>,
    /// Among the container's extracts.
    pub index: usize,
    /// The copy.
    pub path: Arc<Path>,
    text: Text,
}

/// The extracts of a run, by the paths of their copies.
#[derive(Clone, Default)]
pub struct Extracts(BTreeMap<Arc<Path>, Arc<Extract>>);

pub fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("py"))
}

/// Where the copies lie.
pub fn folder() -> PathBuf {
    cache_folder().join("extracts")
}

impl Container {
    pub fn new(path: Arc<Path>, bytes: Vec<u8>) -> Container {
        let absolute = std::path::absolute(&path).unwrap_or_else(|_| path.to_path_buf());
        let content = match is_python(&path) {
            true => Content::Python(PythonFile::read(bytes, &absolute.to_string_lossy())),
            false => Content::Cuda(Text::new(bytes)),
        };
        Container { path, content }
    }

    pub fn text(&self) -> &Text {
        match &self.content {
            Content::Python(file) => &file.text,
            Content::Cuda(text) => text,
        }
    }

    fn sources(&self) -> Vec<&[u8]> {
        match &self.content {
            Content::Python(file) => file.sources.iter().map(CudaString::bytes).collect(),
            Content::Cuda(text) => vec![&text.bytes],
        }
    }

    /// Each source that could not be worked out, in words.
    pub fn left_out(&self) -> Vec<String> {
        let Content::Python(file) = &self.content else { return Vec::new() };
        let path = self.path.display();
        file.left_out.iter().map(|(line, why)| format!("the CUDA source at {path}:{line}: {why}")).collect()
    }

    /// `texts` are the new texts of some extracts, by index. Gives the new text, and the extracts that stay as they were.
    pub fn patched(&self, texts: &BTreeMap<usize, &[u8]>) -> (Vec<u8>, BTreeMap<usize, Unwritable>) {
        match &self.content {
            Content::Python(file) => file.patched(texts),
            Content::Cuda(text) => (texts.get(&0).map_or(text.bytes.clone(), |new| new.to_vec()), BTreeMap::new()),
        }
    }

    /// Makes the copies.
    pub fn extract(self: &Arc<Container>) -> Result<Vec<Arc<Extract>>> {
        let each = self.sources().into_iter().enumerate().map(|(index, bytes)| {
            // The extension tells the language. A string gets none, so that its callers count as out of sight.
            let extension = self.path.extension().filter(|_| !is_python(&self.path)).unwrap_or_default();
            let name = format!("{:032x}", digest(&(std::path::absolute(&self.path).ok(), index, bytes)));
            let copy = folder().join(name).with_extension(extension);
            store(&copy, bytes).with_context(|| format!("cannot write to the cache, {}", folder().display()))?;
            let (container, text) = (self.clone(), Text::new(bytes.to_vec()));
            Ok(Arc::new(Extract { container, index, path: display_path(&copy), text }))
        });
        each.collect()
    }
}

fn store(copy: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let is_stale =
        |path: &Path| path.metadata().and_then(|it| it.modified()).is_ok_and(|it| it + LIFETIME < SystemTime::now());
    // It keeps the copies out of a search for a project's files, and its age says when they were last swept.
    let marker = folder().join(".gitignore");
    if !marker.exists() || is_stale(&marker) {
        write_whole(&marker, b"*\n")?;
        let old = fs::read_dir(folder())?.flatten().map(|entry| entry.path()).filter(|path| is_stale(path));
        old.for_each(|path| _ = fs::remove_file(path));
    }
    write_whole(copy, bytes)
}

impl Extract {
    pub fn string(&self) -> Option<&CudaString> {
        let Content::Python(file) = &self.container.content else { return None };
        file.sources.get(self.index)
    }

    /// Those of the call that compiles it. Headers are also sought beside the container.
    /// `libraries` gives the include folders of CuPy and PyCUDA.
    pub fn flags(&self, libraries: impl FnOnce() -> Vec<PathBuf>) -> Flags {
        let folder = Path::new(".").join(self.container.path.parent().unwrap_or(Path::new("")));
        let mut flags = Flags { includes: vec![folder.clone()], ..Flags::default() };
        if let Some(string) = self.string() {
            // Without an options file that cannot be read, what needs it fails to compile, and is reported then.
            _ = flags.read(&string.options, &folder);
            if includes::named_in(&String::from_utf8_lossy(&self.text.bytes)).next().is_some() {
                flags.system_includes.extend(libraries());
            }
            flags.instantiations.clone_from(&string.instantiations);
        }
        flags
    }

    /// What the container has in place of the bytes at this position of the copy.
    fn origin(&self, line: u32, column: u32) -> Range<usize> {
        let offset = self.text.offset(line, column);
        self.string().map_or(offset..offset + 1, |string| string.origin(offset))
    }

    /// The container's line for one of the copy.
    pub fn line(&self, line: u32) -> u32 {
        let indent = self.text.indent_at(self.text.offset(line, 1)).len() as u32;
        self.container.text().line_of(self.origin(line, indent + 1).start)
    }

    /// The container's line and columns for those of the copy.
    pub fn place(&self, line: u32, columns: Range<u32>) -> (u32, Range<u32>) {
        let (text, start) = (self.container.text(), self.origin(line, columns.start).start);
        let (own, column) = text.position(start);
        let end = if columns.is_empty() { start } else { self.origin(line, columns.end - 1).end };
        (own, column..column + end.min(text.line_end(own)).saturating_sub(start) as u32)
    }

    /// The first line of the copy that stems from this one of the container.
    pub fn line_from(&self, line: u32) -> Option<u32> {
        (1..=self.text.line_count()).find(|&own| self.line(own) == line)
    }

    /// Its text in another version of the container.
    pub fn text_in(&self, container: &[u8]) -> Option<Vec<u8>> {
        let other = Container::new(self.container.path.clone(), container.to_vec());
        other.sources().get(self.index).map(|bytes| bytes.to_vec())
    }
}

impl Hash for Extract {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path.hash(state);
    }
}

impl Extracts {
    pub fn add(&mut self, extracts: &[Arc<Extract>]) {
        self.0.extend(extracts.iter().map(|extract| (extract.path.clone(), extract.clone())));
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Extract>> {
        self.0.values()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, copy: &Path) -> Option<&Arc<Extract>> {
        self.0.get(copy)
    }

    /// The container of a copy. Any other file stands for itself.
    pub fn file_of<'a>(&'a self, path: &'a Arc<Path>) -> &'a Arc<Path> {
        self.get(path).map_or(path, |extract| &extract.container.path)
    }
}
