//! What the preprocessor tells about a file: which files are the user's, which lines are active, and
//! which headers are absent.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cufix_rewrite::{Expansion, Source};
use xxhash_rust::xxh3::Xxh3;

use super::clang::Invocation;
use super::diagnostics::summary;
use super::extras::Extras;
use super::prelude::{LIBRARIES, SKIPPED};
use super::{CompileError, Overlay, Sources};

pub struct Preprocessed {
    pub sources: Sources,
    /// Headers that were not found and are taken as empty.
    pub absent: Vec<String>,
    /// The costly headers that a first look skipped.
    pub(super) skipped: Vec<String>,
    /// Every file that the preprocessor read, but for those of the prelude.
    pub read: Vec<PathBuf>,
    pub(super) extras: Extras,
    /// The lines on which a macro expands to a `return`.
    pub returns: BTreeSet<(Arc<Path>, u32)>,
    /// Identifies all the text that the compiler will read.
    pub digest: u128,
    pub(super) overlay: Overlay,
}

impl Preprocessed {
    pub(super) fn new(invocation: &Invocation, overlay: &Overlay) -> Result<Preprocessed, CompileError> {
        let answer = invocation.preprocess(overlay)?;
        let [output, listing] = answer.map_err(|diagnostics| CompileError::Rejected(summary(&diagnostics)))?;
        let mut read = dependencies(&listing);
        let stood_in = |folder: &str| {
            let folder = invocation.support().join(folder);
            Vec::from_iter(read.iter().filter_map(|path| Some(path.strip_prefix(&folder).ok()?.display().to_string())))
        };
        let (skipped, mut absent) = (stood_in(SKIPPED), stood_in(LIBRARIES));
        absent.extend(read.extract_if(.., |path| !path.exists()).map(|path| path.display().to_string()));
        absent.sort();
        absent.dedup();

        let (mut files, mut hasher) = (BTreeMap::<Arc<Path>, Expansion>::new(), Xxh3::new());
        let (mut names, mut returns) = (BTreeMap::new(), BTreeSet::new());
        let (mut file, mut line): (Option<Arc<Path>>, u32) = (None, 0);
        for text in output.split(|&byte| byte == b'\n') {
            if let Some((number, name, is_system)) = line_marker(text) {
                let is_ours =
                    |path: &Path| path.starts_with(invocation.scratch()) || path.starts_with(invocation.support());
                let is_user = |path: &Path| !is_system && path.is_file() && !is_ours(path);
                let resolve = || Some(unescape(name)).filter(|name| is_user(Path::new(OsStr::from_bytes(name))));
                // A macro from a system header marks single lines of the user's file as system text.
                let known = names
                    .entry(name)
                    .or_insert_with(|| resolve().map(|name| crate::display_path(Path::new(OsStr::from_bytes(&name)))));
                (file, line) = (known.clone(), number);
                if let Some(path) = &file {
                    files.entry(path.clone()).or_default();
                }
                continue;
            }
            hasher.update(text);
            if let Some(path) = file.as_ref().filter(|_| !text.trim_ascii().is_empty()) {
                let (text, expansion) = (String::from_utf8_lossy(text), files.entry(path.clone()).or_default());
                expansion.active.insert(line);
                expansion.host.extend(text.contains("__attribute__((host))").then_some(line));
                expansion.global.extend(text.contains("__attribute__((global))").then_some(line));
                returns.extend(text.contains("return").then(|| (path.clone(), line)));
            }
            line += 1;
        }
        // A header that says `#pragma GCC system_header` is still the user's when it is the file asked for.
        files.entry(invocation.path.clone()).or_default();
        let mut sources = Sources::new();
        for (path, expansion) in files {
            let bytes = overlay.get(&path).cloned().map_or_else(|| std::fs::read(&path), Ok)?;
            hasher.update(path.as_os_str().as_bytes());
            hasher.update(&bytes);
            sources.insert(path.clone(), Arc::new(Source::new(path, bytes, expansion)));
        }
        returns.retain(|(path, line)| !String::from_utf8_lossy(sources[path].text.line(*line)).contains("return"));
        let (digest, overlay, extras) = (hasher.digest128(), overlay.clone(), invocation.extras.clone());
        Ok(Preprocessed { sources, absent, skipped, read, extras, returns, digest, overlay })
    }
}

/// The names in a `make` rule.
pub(super) fn dependencies(listing: &[u8]) -> Vec<PathBuf> {
    let listing = String::from_utf8_lossy(listing).replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#");
    let names = listing.split_once(": ").map_or("", |(_, names)| names).split_ascii_whitespace();
    names.map(|name| name.replace('\0', " ").replace("$$", "$").into()).collect()
}

/// `# 12 "name" 1 3`: the next line's number, its file, and whether that is a system header.
fn line_marker(text: &[u8]) -> Option<(u32, &[u8], bool)> {
    let rest = text.strip_prefix(b"# ")?;
    let (open, close) = (rest.iter().position(|&byte| byte == b'"')?, rest.iter().rposition(|&byte| byte == b'"')?);
    let number = str::from_utf8(&rest[..open]).ok()?.trim().parse().ok()?;
    Some((number, rest.get(open + 1..close)?, rest[close..].contains(&b'3')))
}

/// Line markers spell quotes and backslashes with a backslash, and bytes beyond ASCII in octal.
fn unescape(mut name: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match name {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | (c & 7), rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return bytes,
        };
        bytes.push(byte);
        name = rest;
    }
}
