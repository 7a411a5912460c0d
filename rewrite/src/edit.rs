//! Edits as data.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: Vec<u8>,
}

impl Edit {
    pub fn replace(range: Range<usize>, text: impl Into<Vec<u8>>) -> Edit {
        Edit { range, text: text.into() }
    }

    pub fn insert(at: usize, text: impl Into<Vec<u8>>) -> Edit {
        Edit::replace(at..at, text)
    }
}

/// In the order of the text. Insertions at one place keep their order, and an edit inside the range of
/// another is dropped.
fn ordered(edits: &[Edit]) -> Vec<&Edit> {
    let mut sorted: Vec<&Edit> = edits.iter().collect();
    sorted.sort_by_key(|edit| (edit.range.start, !edit.range.is_empty(), std::cmp::Reverse(edit.range.end)));
    let mut done = 0;
    sorted.retain(|edit| {
        let clear = edit.range.start >= done;
        if clear {
            done = edit.range.end;
        }
        clear
    });
    sorted
}

pub fn apply(text: &[u8], edits: &[Edit]) -> Vec<u8> {
    let (mut result, mut done) = (Vec::with_capacity(text.len()), 0);
    for edit in ordered(edits) {
        result.extend_from_slice(&text[done..edit.range.start]);
        result.extend_from_slice(&edit.text);
        done = edit.range.end;
    }
    result.extend_from_slice(&text[done..]);
    result
}

/// A function from offsets in the edited text to offsets in the original. New text maps to where it was put.
pub fn original_offset(edits: &[Edit]) -> impl Fn(usize) -> usize + use<> {
    let mut growth = 0isize;
    let steps: Vec<(Range<usize>, Range<usize>)> = (ordered(edits).into_iter())
        .map(|edit| {
            let start = edit.range.start.wrapping_add_signed(growth);
            growth += edit.text.len() as isize - edit.range.len() as isize;
            (start..start + edit.text.len(), edit.range.clone())
        })
        .collect();
    move |offset| match steps[..steps.partition_point(|(new, _)| new.start <= offset)].last() {
        None => offset,
        Some((new, old)) if offset < new.end => old.start,
        Some((new, old)) => old.end + (offset - new.end),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_map_back_through_edits() {
        let edits = [Edit::replace(4..6, "X"), Edit::insert(1, "new"), Edit::insert(5, "swallowed")];
        assert_eq!(apply(b"abcdefgh", &edits), b"anewbcdXgh");
        let back = original_offset(&edits);
        assert_eq!([0, 2, 4, 7, 8].map(back), [0, 1, 1, 4, 6]);
    }
}
