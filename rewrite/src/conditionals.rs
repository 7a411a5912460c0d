//! A file's `#if` directives, and the text that they left out of this build.

use std::ops::{Range, RangeInclusive};

use crate::directives::{Kind, spelling, strip_comments};
use crate::edit::Edit;
use crate::source::Source;
use crate::text::words;

/// Conditional text that the compiler did not see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inactive {
    pub lines: Range<u32>,
    /// Without comments.
    pub code: String,
}

/// An `#if`, `#ifdef` or `#ifndef` with all its arms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conditional {
    pub line: u32,
    /// The text of the directives that open the arms.
    pub tests: String,
    /// The lines between the directives.
    pub arms: Vec<Range<u32>>,
    pub has_else: bool,
}

impl Source {
    /// These lines without their comments.
    pub fn code_of(&self, lines: RangeInclusive<u32>) -> String {
        let (mut code, mut in_comment) = (Vec::new(), false);
        for line in lines {
            code.extend(strip_comments(self.text.line(line), &mut in_comment));
            code.extend((code.last() != Some(&b'\n')).then_some(b'\n'));
        }
        String::from_utf8_lossy(&code).into_owned()
    }

    /// The conditionals that the preprocessor evaluated: those nested in inactive text are left out.
    pub fn conditionals(&self) -> Vec<Conditional> {
        let (mut open, mut closed) = (Vec::<Conditional>::new(), Vec::new());
        for (lines, kind) in self.parsed().directives.lines.iter().filter(|(_, kind)| *kind != Kind::Other) {
            if *kind == Kind::If {
                open.push(Conditional {
                    line: *lines.start(),
                    tests: String::new(),
                    arms: Vec::new(),
                    has_else: false,
                });
            }
            let Some(conditional) = open.last_mut() else { continue };
            conditional.arms.last_mut().into_iter().for_each(|arm| arm.end = *lines.start());
            if *kind == Kind::EndIf {
                closed.extend(open.pop());
            } else {
                let test = self.code_of(lines.clone());
                conditional.has_else |= words(&test).next() == Some("else");
                conditional.tests += &test;
                conditional.arms.push(lines.end() + 1..lines.end() + 1);
            }
        }
        closed.retain(|it| self.is_active(it.line));
        closed
    }

    /// The index of the arm that gave the compiler any tokens.
    pub fn arm_taken(&self, conditional: &Conditional) -> Option<usize> {
        conditional.arms.iter().position(|arm| self.expansion.active.range(arm.clone()).next().is_some())
    }

    /// Makes the preprocessor take this arm, or none. Each line keeps its number, and each test the names in it.
    pub fn force_arm(&self, conditional: &Conditional, arm: Option<usize>) -> Vec<Edit> {
        let starts = std::iter::once(conditional.line).chain(conditional.arms.iter().map(|it| it.end));
        let tests = starts.zip(&conditional.arms).take(conditional.arms.len() - usize::from(conditional.has_else));
        let force = |(index, (first, lines)): (usize, (u32, &Range<u32>))| {
            let (last, code) = (lines.start - 1, self.code_of(first..=lines.start - 1));
            let names = words(&code).skip(1).filter(|it| *it != "defined" && !it.starts_with(|c: char| c.is_numeric()));
            let names = String::from_iter(names.map(|name| format!(" || 0 && defined({name})")));
            let (keyword, value) = (if index == 0 { "if" } else { "elif" }, u8::from(arm == Some(index)));
            let text = format!("#{keyword} {value}{names}{}", "\n".repeat((last - first) as usize));
            Edit::replace(self.text.line_range(first).start..self.text.line_end(last), text)
        };
        tests.enumerate().map(force).collect()
    }

    pub fn is_active(&self, line: u32) -> bool {
        !self.parsed().directives.inactive.iter().any(|lines| lines.contains(&line))
    }

    pub fn inactive(&self) -> Vec<Inactive> {
        let ranges = self.parsed().directives.inactive.iter();
        let with_code = ranges.map(|it| Inactive { lines: it.clone(), code: self.code_of(it.start..=it.end - 1) });
        with_code.filter(|inactive| !inactive.code.trim().is_empty()).collect()
    }

    /// The first line and the text of each directive from an `#if` to the one that opens this branch of it.
    pub fn conditions_of(&self, branch: &Inactive) -> Vec<(u32, String)> {
        let mut open: Vec<Vec<&RangeInclusive<u32>>> = Vec::new();
        for (lines, kind) in self.parsed().directives.lines.iter().take_while(|(at, _)| *at.end() < branch.lines.start)
        {
            match kind {
                Kind::If => open.push(vec![lines]),
                Kind::Else => open.last_mut().into_iter().for_each(|chain| chain.push(lines)),
                Kind::EndIf => _ = open.pop(),
                Kind::Other => {}
            }
        }
        let spelt = |lines: &RangeInclusive<u32>| (*lines.start(), spelling(&self.text, lines.clone()));
        open.pop().unwrap_or_default().into_iter().map(spelt).collect()
    }

    /// Whether an `#if`, `#else` or `#endif` stands within these bytes.
    pub(crate) fn has_conditional(&self, range: Range<usize>) -> bool {
        let lines = self.text.line_of(range.start)..=self.text.line_of(range.end);
        self.parsed().directives.lines.iter().any(|(at, kind)| *kind != Kind::Other && lines.contains(at.start()))
    }
}
