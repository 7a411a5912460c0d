//! Unified diffs, and the map from the lines of a changed text back to the original's.

use std::ops::{Range, RangeInclusive};
use std::path::Path;

use similar::{Algorithm, DiffOp, DiffTag};

/// Only `\n` ends a line, as in git.
pub fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

/// A stretch of the old lines and one of the new, counted from 0, and whether they are equal.
pub type Stretch = (bool, Range<usize>, Range<usize>);

/// Both texts whole, in order. The pieces need not be lines.
pub fn stretches(old: &[&[u8]], new: &[&[u8]]) -> Vec<Stretch> {
    let ops = similar::capture_diff_slices(Algorithm::Patience, old, new);
    ops.iter().map(DiffOp::as_tag_tuple).map(|(tag, old, new)| (tag == DiffTag::Equal, old, new)).collect()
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

/// Relates the lines of a changed text to those of the original.
pub struct LineMap(Vec<Stretch>);

impl LineMap {
    /// Lines that differ only in indentation count as the same.
    pub fn new(old: &[u8], new: &[u8]) -> LineMap {
        let [old, new] = [old, new].map(|text| lines(text).into_iter().map(<[u8]>::trim_ascii).collect::<Vec<_>>());
        LineMap(stretches(&old, &new))
    }

    fn hunk(&self, line: u32) -> Option<&Stretch> {
        self.0.iter().find(|(_, _, new)| new.contains(&(line.max(1) as usize - 1)))
    }

    /// The line of the original that this one is or stands in for.
    pub fn original(&self, line: u32) -> u32 {
        self.hunk(line).map_or(line, |(_, old, new)| (old.start + line as usize - new.start).min(old.end).max(1) as u32)
    }

    /// The lines of the original that a new line may have been made from.
    pub fn sources(&self, line: u32) -> RangeInclusive<u32> {
        self.hunk(line).map_or(line..=line, |(_, old, _)| span(old))
    }

    pub fn is_unchanged(&self, line: u32) -> bool {
        self.hunk(line).is_some_and(|(is_equal, ..)| *is_equal)
    }

    /// Whether any of these lines of the original was changed, or got a new line beside it.
    pub fn touches(&self, lines: &RangeInclusive<u32>) -> bool {
        let mut changes = self.0.iter().filter(|(is_equal, ..)| !is_equal).map(|(_, old, _)| span(old));
        changes.any(|change| change.start() <= lines.end() && lines.start() <= change.end())
    }
}

/// Counted from 1. An empty range stands for the lines on both sides of it.
fn span(lines: &Range<usize>) -> RangeInclusive<u32> {
    let (start, end) = (lines.start as u32, lines.end as u32);
    if lines.is_empty() { start..=start + 1 } else { start + 1..=end }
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
