//! Puts the patches of a file's CUDA sources into its string literals, and reads the result back to check it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::file::PythonFile;
use super::traced::{Kind, Quoting, Traced};
use crate::diff::stretches;
use crate::edit::{Edit, apply};
use crate::text::{Text, ascii_words};

/// Why a patch of the CUDA source is none of the Python file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unwritable {
    #[error("it would move or copy a value that Python fills in")]
    Filled,
    #[error("the string cannot spell it, or also makes source that it does not suit")]
    Misread,
}

impl PythonFile {
    /// `texts` are the new texts of some sources, by index. Gives the new file, and the sources that it leaves as they were.
    pub fn patched(&self, texts: &BTreeMap<usize, &[u8]>) -> (Vec<u8>, BTreeMap<usize, Unwritable>) {
        let (mut edits, mut refused) = (BTreeMap::new(), BTreeMap::new());
        for (&index, new) in texts {
            match edits_for(&self.sources[index].traced, new, &self.text) {
                Some(own) => _ = edits.insert(index, own),
                None => _ = refused.insert(index, Unwritable::Filled),
            }
        }
        while !edits.is_empty() {
            let mut all: Vec<Edit> = Vec::new();
            edits.values().flatten().for_each(|(edit, _)| all.extend((!all.contains(edit)).then(|| edit.clone())));
            let new = PythonFile::read(apply(&self.text.bytes, &all), &self.path);
            let is_alike = (new.sources.len(), new.left_out.len()) == (self.sources.len(), self.left_out.len());
            let is_wrong = |&index: &usize| {
                let wanted = edits.get(&index).map_or(self.sources[index].bytes(), |_| texts[&index]);
                !is_alike || new.sources[index].bytes() != wanted
            };
            let wrong = Vec::from_iter((0..self.sources.len()).filter(is_wrong));
            if wrong.is_empty() {
                return (new.text.bytes, refused);
            }
            let literals = BTreeSet::from_iter(wrong.iter().flat_map(|&index| self.sources[index].traced.literals()));
            let is_suspect = |own: &[(Edit, usize)]| own.iter().any(|(_, literal)| literals.contains(literal));
            let has_suspect = edits.values().any(|own| is_suspect(own));
            let dropped = edits.iter().filter(|(_, own)| !has_suspect || is_suspect(own));
            refused.extend(dropped.map(|(&index, _)| (index, Unwritable::Misread)));
            edits.retain(|index, _| !refused.contains_key(index));
        }
        (self.text.bytes.clone(), refused)
    }
}

/// Each edit comes with the literal that it lies in.
fn edits_for(old: &Traced, new: &[u8], file: &Text) -> Option<Vec<(Edit, usize)>> {
    let filled = old
        .bytes
        .iter()
        .zip(&old.origins)
        .map(|(&byte, it)| if it.kind == Kind::Filled { char::from(byte) } else { ' ' });
    let filled = ascii_words(&String::from_iter(filled));
    let mut edits = Vec::new();
    for (range, text) in differences(&old.bytes, new) {
        // A copy would keep the value that the placeholder has today.
        ascii_words(&String::from_utf8_lossy(text)).iter().all(|word| !filled.contains(word)).then_some(())?;
        let written =
            |at: usize| old.origins.get(at).and_then(|origin| Some((origin.range.clone(), origin.quoting()?)));
        let mut places: Vec<(Range<usize>, Quoting)> = Vec::new();
        for at in range.clone() {
            match (written(at)?, places.last_mut()) {
                ((next, _), Some((last, _))) if last.end == next.start => last.end = next.end,
                (next, _) => places.push(next),
            }
        }
        if range.is_empty() {
            let ahead = written(range.start).map(|(next, quoting)| (next.start..next.start, quoting));
            let behind =
                range.start.checked_sub(1).and_then(written).map(|(last, quoting)| (last.end..last.end, quoting));
            places.push(if text.ends_with(b"\n") { ahead.or(behind) } else { behind.or(ahead) }?);
        }
        for (number, (place, quoting)) in places.into_iter().enumerate() {
            edits.push((spelt(place, if number == 0 { text } else { b"" }, quoting, file), quoting.literal));
        }
    }
    Some(edits)
}

/// Where each line is a literal of its own, a new line becomes one too.
fn spelt(place: Range<usize>, text: &[u8], quoting: Quoting, file: &Text) -> Edit {
    let (newline, line) = (file.newline_at(place.start), file.line_of(place.start));
    let opening = &file.bytes[quoting.literal..place.start];
    let is_first = opening.split_last().is_some_and(|(&last, rest)| last == quoting.quote && !rest.contains(&last));
    let continues = file.line(line - 1).trim_ascii_end().ends_with(&[quoting.quote]);
    if !(place.is_empty() && is_first && continues && text.ends_with(b"\n") && file.starts_line(quoting.literal)) {
        return Edit::replace(place, quoting.encode(text, newline));
    }
    let between = [&[quoting.quote], newline.as_bytes(), file.indent_at(place.start).as_bytes(), opening].concat();
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    Edit::replace(
        place,
        Vec::from_iter(lines.flat_map(|line| [quoting.encode(line, newline), between.clone()].concat())),
    )
}

/// The ranges of `old` that change, each with its new text: whole lines, or words where a line is rewritten.
fn differences<'a>(old: &[u8], new: &'a [u8]) -> Vec<(Range<usize>, &'a [u8])> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let by_line = changes(old, new, |last, _| *last != b'\n');
    let by_word = by_line.into_iter().flat_map(|(range, text)| {
        let own = changes(&old[range.clone()], text, |last, next| is_word(last) && is_word(next));
        own.into_iter().map(move |(part, text)| (range.start + part.start..range.start + part.end, text))
    });
    by_word.collect()
}

/// `joins` says whether two bytes in a row belong to one piece.
fn changes<'a>(old: &[u8], new: &'a [u8], joins: impl Fn(&u8, &u8) -> bool) -> Vec<(Range<usize>, &'a [u8])> {
    let [old_pieces, new_pieces] = [old, new].map(|text| Vec::from_iter(text.chunk_by(&joins)));
    let (mut all, mut done) = (Vec::new(), [0, 0]);
    for (is_equal, before, after) in stretches(&old_pieces, &new_pieces) {
        let lengths = [&old_pieces[before], &new_pieces[after]].map(|all| all.iter().map(|it| it.len()).sum::<usize>());
        let [before, after] = [0, 1].map(|side| done[side]..done[side] + lengths[side]);
        done = [before.end, after.end];
        all.extend((!is_equal).then(|| (before, &new[after])));
    }
    all
}
