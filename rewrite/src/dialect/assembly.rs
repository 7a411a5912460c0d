//! `asm` statements that only nvcc accepts. They are found in the bytes, since many stand in the bodies of macros.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::chevrons;
use crate::edit::Edit;
use crate::source::Source;

static START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b(?:asm|__asm|__asm__)[\s\\]*(?:(?:volatile|__volatile__|__volatile)[\s\\]*)?\(")
        .expect("a fixed pattern")
});
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s-u)R"\w*\(.*?\)\w*"|"(?:[^"\\\n]|\\.)*"|//[^\n]*|/\*.*?\*/|[():;]"#).expect("a fixed pattern")
});
/// The group is a `%` before a name, or at the end of a literal. One letter and a digit are an operand with a modifier.
static PERCENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?-u)%%|%[A-Za-z][\d\[]|(%)(?:[A-Za-z_$]|"\s*\z)"#).expect("a fixed pattern"));

impl Source {
    /// The edits for what the text alone shows to be nvcc's.
    pub fn respellings(&self) -> Vec<Edit> {
        let text = &self.text.bytes;
        let mut edits = chevrons::joined(text);
        edits.extend(START.find_iter(text).flat_map(|start| statement(text, start.end())));
        edits
    }
}

/// `start` is just inside the statement's parenthesis.
fn statement(text: &[u8], start: usize) -> Vec<Edit> {
    let (mut edits, mut depth, mut has_operands) = (Vec::new(), 1, false);
    let mut operand_end = None;
    for token in TOKEN.find_iter(&text[start..]) {
        let (at, end) = (start + token.start(), start + token.end());
        // nvcc needs no comma between two operands.
        let follows_operand = operand_end.take().is_some_and(|last| text[last..at].trim_ascii().is_empty());
        edits.extend((follows_operand && text[at] == b'"').then(|| Edit::insert(at, ",")));
        match token.as_bytes() {
            b"(" => depth += 1,
            b")" if depth > 1 => {
                depth -= 1;
                operand_end = (has_operands && depth == 1).then_some(end);
            }
            b")" | b";" => break,
            b":" => has_operands |= depth == 1,
            b"\"C\"" if has_operands && depth == 1 => edits.push(Edit::replace(at..end, "\"X\"")),
            [b'"' | b'R', ..] if !has_operands => edits.extend(lone_percents(token.as_bytes(), at)),
            _ => {}
        }
    }
    // Without operands the text is taken as it stands.
    if has_operands { edits } else { Vec::new() }
}

/// A `%` that ends the literal may be followed by an operand's number, so only the compiler can tell.
fn lone_percents(literal: &[u8], at: usize) -> impl Iterator<Item = Edit> {
    let percents = PERCENT.captures_iter(literal).filter_map(|parts| parts.get(1));
    let before_name = percents.filter(|it| literal[it.end()] != b'"');
    before_name.map(move |it| Edit::replace(at + it.start()..at + it.end(), "%%"))
}

/// Doubles each `%` of the line that stands before a name or ends a literal.
pub(super) fn percents_in(line: &[u8], at: usize) -> Vec<Edit> {
    let literals = TOKEN.find_iter(line).filter(|token| token.as_bytes().starts_with(b"\""));
    let percents = literals.flat_map(|literal| {
        let found = PERCENT.captures_iter(literal.as_bytes()).filter_map(|parts| parts.get(1));
        found.map(move |it| at + literal.start() + it.start())
    });
    percents.map(|at| Edit::replace(at..at + 1, "%%")).collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::edit::apply;
    use crate::source::{Expansion, Source};

    #[test]
    fn only_what_clang_refuses_is_respelled() {
        for (text, expected) in [
            (r#"asm volatile("mov %0, %smid, %%laneid;" : "=r"(a));"#, r#""mov %0, %%smid, %%laneid;""#),
            (r#"asm("add%1 %k0, %[b];" : "=r"(f("C")) : "C"(n::text));"#, r#"%k0, %[b];" : "=r"(f("C")) : "X"(n"#),
            (r#"asm("mov %a, %tid.x;"); printf(a ? "%d" : "C");"#, r#""mov %a, %tid.x;"); printf(a ? "%d" : "C")"#),
            (r#"asm("cp [%0], %1;" :: "r"(f(a))  "l"(b) : "memory");"#, r#""r"(f(a))  ,"l"(b) : "memory""#),
        ] {
            let source = Source::new(Path::new("a.cu").into(), text.into(), Expansion::default());
            let respelled = String::from_utf8(apply(text.as_bytes(), &source.respellings())).unwrap();
            assert!(respelled.contains(expected), "{respelled}");
        }
    }
}
