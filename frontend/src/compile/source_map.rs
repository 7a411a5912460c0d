//! From the locations that clang saw, in text with markers and stand-ins, to the user's own text.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cufix_ir::{Location, Target};
use cufix_rewrite::{Edit, Text, apply, original_offset};
use rustc_hash::FxHashMap;

use super::preprocessed::Preprocessed;

struct Edited {
    text: Text,
    original_offset: Box<dyn Fn(usize) -> usize>,
}

pub struct SourceMap<'a> {
    text: &'a Preprocessed,
    edited: BTreeMap<&'a Path, Edited>,
    paths: RefCell<FxHashMap<String, Arc<Path>>>,
}

impl<'a> SourceMap<'a> {
    pub fn new(text: &'a Preprocessed, edits: &'a BTreeMap<Arc<Path>, Vec<Edit>>) -> SourceMap<'a> {
        let edited = edits.iter().filter(|(_, edits)| !edits.is_empty()).map(|(path, edits)| {
            let changed = Text::new(apply(&text.sources[path].text.bytes, edits));
            (&**path, Edited { text: changed, original_offset: Box::new(original_offset(edits)) })
        });
        SourceMap { text, edited: edited.collect(), paths: RefCell::default() }
    }

    pub fn target(&self) -> Target {
        self.text.extras.target
    }

    /// The location, and whether it is in the user's own code.
    pub fn location(&self, file: &str, line: u32, column: u32) -> (Location, bool) {
        let path = self
            .paths
            .borrow_mut()
            .entry(file.to_owned())
            .or_insert_with(|| crate::paths::display_path(Path::new(file)))
            .clone();
        match (self.text.sources.get(&path), self.edited.get(&*path)) {
            (Some(source), Some(edited)) => {
                (source.place_at((edited.original_offset)(edited.text.offset(line, column))), true)
            }
            (source, _) => (Location { path, line, column: column.max(1) }, source.is_some()),
        }
    }

    /// Whether a jump at this location comes from a `return` statement.
    pub fn is_return(&self, location: &Location) -> bool {
        let spelt = self.text.sources.get(&location.path).is_some_and(|source| {
            let rest = source.text.bytes[source.offset_of(location)..].strip_prefix(b"return");
            rest.and_then(<[u8]>::first).is_some_and(|&next| next != b'_' && !next.is_ascii_alphanumeric())
        });
        spelt || self.text.returns.contains(&(location.path.clone(), location.line))
    }
}
