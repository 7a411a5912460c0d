//! The user's files with the edits made so far, and the way back to the text as it was read.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use cufix_frontend::Unit;
use cufix_ir::Location;
use cufix_rewrite::{Edit, LineMap, Source, Text, apply};

pub type Texts = BTreeMap<Arc<Path>, Vec<u8>>;

#[derive(Clone, Default)]
pub struct Draft {
    files: BTreeMap<Arc<Path>, Arc<Changed>>,
}

struct Changed {
    old: Text,
    new: Text,
    lines: LineMap,
}

impl Draft {
    /// Each edit comes with the current state of its file.
    pub fn edited<'a>(&self, edits: impl IntoIterator<Item = (&'a Source, Edit)>) -> Draft {
        let mut by_file: BTreeMap<&Arc<Path>, (&Source, Vec<Edit>)> = BTreeMap::new();
        for (source, edit) in edits {
            by_file.entry(&source.path).or_insert((source, Vec::new())).1.push(edit);
        }
        let mut draft = self.clone();
        for (path, (source, edits)) in by_file {
            let old = self.files.get(path).map_or(&source.text, |file| &file.old).clone();
            let new = Text::new(apply(&source.text.bytes, &edits));
            let lines = LineMap::new(&old.bytes, &new.bytes);
            draft.files.insert(path.clone(), Arc::new(Changed { old, new, lines }));
        }
        draft
    }

    /// The two drafts must change different files.
    pub fn absorb(&mut self, other: Draft) {
        self.files.extend(other.files);
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn texts(&self) -> Texts {
        self.files.iter().map(|(path, file)| (path.clone(), file.new.bytes.clone())).collect()
    }

    /// Whether the unit was compiled from other text than the draft's.
    pub fn outdates(&self, unit: &Unit) -> bool {
        let differs = |(path, file): (_, &Arc<Changed>)| {
            unit.sources().get(path).is_some_and(|source| source.text.bytes != file.new.bytes)
        };
        self.files.iter().any(differs)
    }

    /// Whether a line of the original within `lines` was changed, or got a new line beside it.
    pub fn touches(&self, path: &Path, lines: &RangeInclusive<u32>) -> bool {
        self.files.get(path).is_some_and(|file| file.lines.touches(lines))
    }

    pub fn original_line(&self, path: &Path, line: u32) -> u32 {
        self.files.get(path).map_or(line, |file| file.lines.original(line))
    }

    /// The location in the original text, if its line has changed in nothing but indentation.
    pub fn original(&self, place: &Location) -> Option<Location> {
        let Some(file) = self.files.get(&place.path) else { return Some(place.clone()) };
        let line = Some(file.lines.original(place.line)).filter(|_| file.lines.is_unchanged(place.line))?;
        let indent = |text: &Text, line| text.indent_at(text.line_range(line).start).len() as u32;
        let column = (place.column + indent(&file.old, line)).saturating_sub(indent(&file.new, place.line));
        Some(Location { path: place.path.clone(), line, column })
    }

    /// Whether `location` may be what became of `original`.
    pub fn descends_from(&self, place: &Location, original: &Location) -> bool {
        match self.original(place) {
            Some(known) => known == *original,
            None => {
                place.path == original.path
                    && self.files[&place.path].lines.sources(place.line).contains(&original.line)
            }
        }
    }
}
