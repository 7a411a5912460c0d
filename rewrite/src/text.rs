//! Bytes with an index of their lines, and the words in a piece of text.

use std::ops::Range;

/// Lines and columns count from 1.
#[derive(Clone, Debug)]
pub struct Text {
    pub bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Text {
    pub fn new(bytes: Vec<u8>) -> Text {
        let breaks = bytes.iter().enumerate().filter(|(_, byte)| **byte == b'\n').map(|(at, _)| at + 1);
        Text { starts: std::iter::once(0).chain(breaks).collect(), bytes }
    }

    pub fn line_count(&self) -> u32 {
        self.starts.len() as u32
    }

    pub fn line_of(&self, offset: usize) -> u32 {
        self.starts.partition_point(|&start| start <= offset) as u32
    }

    /// With the line's end. Empty past the last line.
    pub fn line_range(&self, line: u32) -> Range<usize> {
        let start = |line: u32| self.starts.get(line.max(1) as usize - 1).copied().unwrap_or(self.bytes.len());
        start(line)..start(line.max(1) + 1)
    }

    pub fn line(&self, line: u32) -> &[u8] {
        &self.bytes[self.line_range(line)]
    }

    /// Where the line's `\n` or `\r\n` begins.
    pub fn line_end(&self, line: u32) -> usize {
        let text = self.line(line);
        let text = text.strip_suffix(b"\n").unwrap_or(text);
        self.line_range(line).start + text.strip_suffix(b"\r").unwrap_or(text).len()
    }

    pub fn offset(&self, line: u32, column: u32) -> usize {
        (self.line_range(line).start + column.saturating_sub(1) as usize).min(self.line_end(line))
    }

    pub fn position(&self, offset: usize) -> (u32, u32) {
        let line = self.line_of(offset);
        (line, (offset - self.line_range(line).start) as u32 + 1)
    }

    /// The line end that is in use at `offset`.
    pub fn newline_at(&self, offset: usize) -> &'static str {
        let line = self.line_of(offset).min(self.line_count().saturating_sub(1));
        if self.line(line).ends_with(b"\r\n") { "\r\n" } else { "\n" }
    }

    /// The first that has no line feed after it. Compilers end a line there, and git does not.
    pub fn lone_carriage_return(&self) -> Option<usize> {
        self.bytes.trim_ascii_end().windows(2).position(|pair| pair[0] == b'\r' && pair[1] != b'\n')
    }

    /// The blanks that start the line that holds `offset`.
    pub fn indent_at(&self, offset: usize) -> String {
        let line = self.line(self.line_of(offset));
        line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).map(|&byte| char::from(byte)).collect()
    }

    pub fn starts_line(&self, offset: usize) -> bool {
        self.bytes[self.line_range(self.line_of(offset)).start..offset].trim_ascii().is_empty()
    }
}

/// The identifiers, keywords and numbers in a text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// As [`words`], but anything outside ASCII ends a word, so the result does not depend on the file's encoding.
pub fn ascii_words(text: &str) -> Vec<String> {
    let all = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    all.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}
