//! The files that each file may read, now or before the change, by their text alone. All paths here are absolute.
//!
//! It errs towards more: `#if` is not evaluated, and a header that is not beside its includer may be any file of that
//! name. So a header that was deleted, or that now shadows another, counts as read.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::changes::Changes;
use crate::project::extracts::is_python;
use crate::project::includes::{self, Paths};
use crate::project::inputs;

/// In a Python string the quotes may be escaped.
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(#\s*include(?:_next)?|__has_include\s*\()\s*\\?(["<])([^">\\\n]+)"#).expect("a fixed pattern")
});
static COMPUTED_INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t]*#[ \t]*include[ \t]*(?:[ \t][A-Za-z_]|\\|/\*)").expect("a fixed pattern"));
static FORMATTED_INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"#include\s*\\?["<]?[^">\s]*[{%]"#).expect("a fixed pattern"));
static QUOTED_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([A-Za-z0-9_.-]+\.[a-z]+)["']"#).expect("a fixed pattern"));

pub struct Node {
    /// Its text, and for a changed file the old one too.
    pub texts: Vec<String>,
    includes: Paths,
    /// It has changed, or so has what one of its `#include`s may mean.
    is_touched: bool,
    has_computed_include: bool,
}

pub struct Graph<'a> {
    changes: &'a Changes,
    folders: BTreeSet<PathBuf>,
    by_name: BTreeMap<&'a OsStr, Vec<&'a PathBuf>>,
    pub nodes: BTreeMap<Arc<Path>, Node>,
}

/// With its links resolved, if it exists.
pub fn real(path: &Path) -> Arc<Path> {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned()).into()
}

impl<'a> Graph<'a> {
    /// `folders` are the include folders of all the builds.
    pub fn new(changes: &'a Changes, folders: BTreeSet<PathBuf>) -> Graph<'a> {
        let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in changes.files.union(&changes.paths) {
            by_name.entry(path.file_name().unwrap_or_default()).or_default().push(path);
        }
        Graph { changes, folders, by_name, nodes: BTreeMap::new() }
    }

    /// The file, its forced includes, and all that they may read.
    pub fn read_by(&mut self, file: &Arc<Path>, forced: &[PathBuf]) -> Paths {
        let forced = forced.iter().flat_map(|name| self.meanings(&real(name), name));
        let mut found: Paths = forced.filter(|it| self.counts(it)).map(|it| real(&it)).chain([file.clone()]).collect();
        let mut pending = Vec::from_iter(found.iter().cloned());
        while let Some(path) = pending.pop() {
            if !self.nodes.contains_key(&path) {
                self.nodes.insert(path.clone(), self.read(&path));
            }
            pending.extend(self.nodes[&path].includes.iter().filter(|&it| found.insert(it.clone())).cloned());
        }
        found
    }

    /// Whether a compile that may read these files, with these macros, may meet a change.
    pub fn is_touched(&self, read: &Paths, macros: &[(String, bool)]) -> bool {
        let nodes = || read.iter().map(|path| &self.nodes[path]);
        let texts = || nodes().flat_map(|node| &node.texts).chain(macros.iter().map(|(text, _)| text));
        let is_named =
            |path: &Path| texts().any(|text| text.contains(&*path.file_stem().unwrap_or_default().to_string_lossy()));
        let may_be_meant = |path: &PathBuf| inputs::is_header(path) || path.is_dir() || is_named(path);
        nodes().any(|node| node.is_touched)
            || nodes().any(|node| node.has_computed_include) && self.changes.paths.iter().any(may_be_meant)
    }

    fn read(&self, path: &Path) -> Node {
        let old = self.changes.paths.contains(path).then(|| self.changes.old_text(path));
        let old = old.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let texts = Vec::from_iter([includes::text_of(path)].into_iter().chain(old));
        let text = texts.join("\n");
        let mut named = Vec::new();
        for (_, [directive, quote, name]) in INCLUDE.captures_iter(&text).map(|found| found.extract()) {
            let beside = path.with_file_name(name);
            match quote == "\"" && !directive.ends_with("next") && !is_python(path) && beside.is_file() {
                true => named.push(beside),
                false => named.extend(self.meanings(&beside, Path::new(name))),
            }
        }
        if is_python(path) {
            let names = QUOTED_FILE.captures_iter(&text).map(|found| found.extract::<1>().1[0]);
            let files = names.filter_map(|name| self.by_name.get(OsStr::new(name))).flatten();
            named.extend(files.map(|&file| file.clone()));
        }
        named.retain(|it| self.counts(it));
        let computed = if is_python(path) { &FORMATTED_INCLUDE } else { &COMPUTED_INCLUDE };
        let has_computed_include = self.changes.files.contains(path) && computed.is_match(&text);
        let is_touched = self.changes.has_changed(path) || named.iter().any(|it| self.changes.has_changed(it));
        Node { includes: named.iter().map(|it| real(it)).collect(), is_touched, has_computed_include, texts }
    }

    fn meanings(&self, beside: &Path, name: &Path) -> Vec<PathBuf> {
        let tail = PathBuf::from_iter(name.components().filter(|part| matches!(part, Component::Normal(_))));
        let alike = name.file_name().and_then(|it| self.by_name.get(it)).into_iter().flatten();
        let alike = alike.filter(|file| file.ends_with(&tail)).map(|&file| file.clone());
        self.folders.iter().map(|folder| folder.join(name)).chain(alike).chain([beside.to_owned()]).collect()
    }

    /// Whether it is a file, or may have been one.
    fn counts(&self, path: &Path) -> bool {
        path.is_file() || self.changes.has_changed(path) && !path.is_dir()
    }
}
