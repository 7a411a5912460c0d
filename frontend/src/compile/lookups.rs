//! Where a compile looked for headers, and for which. A file that appears in one of those places can change it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

/// They add folders or flags to every run of clang.
const VARIABLES: [&str; 5] = ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "SDKROOT"];

static PROBE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)__has_include(?:_next)?\s*\(\s*(?:["<]([^">\n]+))?"#).expect("a fixed pattern")
});

/// The part of the environment that changes what clang reads.
pub fn clang_environment() -> impl std::hash::Hash {
    VARIABLES.map(std::env::var_os)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Lookups {
    pub folders: BTreeSet<PathBuf>,
    /// As `#include` spells them.
    pub names: BTreeSet<PathBuf>,
    /// Whether a macro spells a name that `__has_include` asks for, so that `names` may lack it.
    pub is_partial: bool,
}

impl Lookups {
    pub fn extend(&mut self, other: &Lookups) {
        self.folders.extend(other.folders.iter().cloned());
        self.names.extend(other.names.iter().cloned());
        self.is_partial |= other.is_partial;
    }

    /// The preprocessor's output does not show what `__has_include` asked for.
    pub(super) fn add_probes(&mut self, text: &[u8]) {
        for probe in PROBE.captures_iter(text) {
            self.names.extend(probe.get(1).map(|name| OsStr::from_bytes(name.as_bytes()).into()));
            self.is_partial |= probe.get(1).is_none();
        }
    }

    /// Every file that one of the names gives in one of the folders, with where its links lead.
    pub fn candidates(&self) -> BTreeSet<(PathBuf, PathBuf)> {
        // Listing a folder once is far cheaper than trying each name in it.
        let mut by_start: BTreeMap<Option<&OsStr>, Vec<&PathBuf>> = BTreeMap::new();
        for name in &self.names {
            let start = name.components().next().filter(|part| matches!(part, Component::Normal(_)));
            by_start.entry(start.map(Component::as_os_str)).or_default().push(name);
        }
        let mut found = BTreeSet::new();
        for folder in &self.folders {
            let entries: Vec<OsString> =
                folder.read_dir().into_iter().flatten().flatten().map(|it| it.file_name()).collect();
            let starts = entries.iter().map(|entry| Some(entry.as_os_str())).chain([None]);
            let paths = starts.filter_map(|start| by_start.get(&start)).flatten().map(|name| folder.join(name));
            found.extend(paths.filter_map(|path| Some((path.canonicalize().ok()?, path))));
        }
        found
    }
}

/// The folders in what `-v` makes clang say, those that do not exist too.
pub(super) fn search_path(stderr: &str) -> impl Iterator<Item = PathBuf> {
    stderr.lines().filter_map(|line| {
        let absent = line.strip_prefix("ignoring nonexistent directory \"").and_then(|rest| rest.strip_suffix('"'));
        absent.or_else(|| line.strip_prefix(' ')).map(PathBuf::from)
    })
}

/// The names in a `make` rule.
pub fn dependencies(listing: &[u8]) -> Vec<PathBuf> {
    let listing = String::from_utf8_lossy(listing).replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#");
    let names = listing.split_once(": ").map_or("", |(_, names)| names).split_ascii_whitespace();
    names.map(|name| name.replace('\0', " ").replace("$$", "$").into()).collect()
}
