//! Unified diffs, and the map from the lines of a changed text back to the original's.

use std::path::Path;

use similar::{Algorithm, DiffOp, DiffTag};

use crate::Edit;

/// Only `\n` ends a line, as in git.
fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

/// A diff that `git apply` takes. Empty when the texts are equal.
pub fn unified_diff(path: &Path, old: &[u8], new: &[u8]) -> Vec<u8> {
    let (old, new) = (lines(old), lines(new));
    let hunks = similar::group_diff_ops(similar::capture_diff_slices(Algorithm::Patience, &old, &new), 3);
    if old == new {
        return Vec::new();
    }
    let name = path.display().to_string();
    // git ends a name at a tab, and needs one after a name with a space.
    let end = if name.contains(' ') { "\t" } else { "" };
    let mut diff = format!("--- a/{name}{end}\n+++ b/{name}{end}\n").into_bytes();
    for hunk in &hunks {
        diff.extend(format!("{}\n", similar::udiff::UnifiedHunkHeader::new(hunk)).bytes());
        for (tag, old_lines, new_lines) in hunk.iter().map(DiffOp::as_tag_tuple) {
            let (kept, added) = if tag == DiffTag::Equal { (b' ', &[][..]) } else { (b'-', &new[new_lines]) };
            let signed = old[old_lines].iter().map(|line| (kept, line)).chain(added.iter().map(|line| (b'+', line)));
            for (sign, line) in signed {
                diff.push(sign);
                diff.extend_from_slice(line);
                if !line.ends_with(b"\n") {
                    diff.extend_from_slice(b"\n\\ No newline at end of file\n");
                }
            }
        }
    }
    diff
}

/// Edits of whole lines that turn one text into the other.
pub fn edits_between(old: &[u8], new: &[u8]) -> Vec<Edit> {
    let (old, new) = (lines(old), lines(new));
    let offset = |line: usize| old[..line].iter().map(|line| line.len()).sum::<usize>();
    let ops = similar::capture_diff_slices(Algorithm::Patience, &old, &new);
    let changes = ops.iter().map(DiffOp::as_tag_tuple).filter(|(tag, ..)| *tag != DiffTag::Equal);
    changes.map(|(_, from, to)| Edit::replace(offset(from.start)..offset(from.end), new[to].concat())).collect()
}

/// For each line of a changed text, the line of the original that it is or stands in for.
pub struct LineMap(Vec<(u32, bool)>);

impl LineMap {
    /// Lines that differ only in indentation count as the same.
    pub fn new(old: &[u8], new: &[u8]) -> LineMap {
        let [old, new] = [old, new].map(|text| lines(text).into_iter().map(<[u8]>::trim_ascii).collect::<Vec<_>>());
        let ops = similar::capture_diff_slices(Algorithm::Patience, &old, &new);
        let mapped = ops.iter().map(DiffOp::as_tag_tuple).flat_map(|(tag, old_lines, new_lines)| {
            (0..new_lines.len())
                .map(move |at| (((old_lines.start + at + 1).min(old_lines.end).max(1)) as u32, tag == DiffTag::Equal))
        });
        LineMap(mapped.collect())
    }

    pub fn original(&self, line: u32) -> u32 {
        self.0.get(line.max(1) as usize - 1).map_or(line, |(original, _)| *original)
    }

    pub fn is_unchanged(&self, line: u32) -> bool {
        self.0.get(line.max(1) as usize - 1).is_some_and(|(_, same)| *same)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_keeps_line_ends_and_foreign_bytes() {
        let diff = unified_diff(Path::new("a b.cu"), b"x \xe9\r\ny", b"x \xe9\r\nz\r\ny");
        let expected =
            b"--- a/a b.cu\t\n+++ b/a b.cu\t\n@@ -1,2 +1,3 @@\n x \xe9\r\n+z\r\n y\n\\ No newline at end of file\n";
        assert_eq!(diff, expected);
    }

    #[test]
    fn new_lines_map_to_the_line_before() {
        let map = LineMap::new(b"a\nb\n", b"a\nnew\n  b\n");
        assert_eq!([1, 2, 3].map(|line| map.original(line)), [1, 1, 2]);
        assert_eq!([1, 2, 3].map(|line| map.is_unchanged(line)), [true, false, true]);
    }
}
