//! What clang has to refuse before it can be respelled, because the text alone does not show it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use tree_sitter::Node;

use super::assembly;
use crate::edit::Edit;
use crate::source::Source;
use crate::syntax::{ancestors, children, declarators, declared_name, descendants};

/// A kind of code that clang refuses and nvcc accepts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// `object.member<3>()` in a template, with the member's name if clang gives it.
    MissingTemplate(Option<String>),
    MissingTypename,
    /// `S::f` inside `S`.
    ExtraQualification,
    /// `threadIdx` or its kin, used as a whole.
    BuiltinVector,
    VoidArithmetic,
    /// `(unsigned)pointer`.
    NarrowedPointer,
    /// `pointer > 0`.
    OrderedNull,
    /// `#pragma unroll` twice, before no loop, or with a negative count.
    Unroll,
    /// A lone `%` in a string that reaches an `asm` statement through a macro.
    Percent,
    /// `__device__ __shared__` on a local variable.
    DeviceLocal,
    /// `float a[__restrict__]`.
    QualifiedExtent,
    /// A `case` after one that initialises a variable.
    BypassedInitialiser,
}

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("a fixed pattern")
}

static SCOPED_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A(?:::\s*)?\w+\s*(?:<|::)"));
static QUALIFIER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+(?:<[^<>]*>)?[ \t]*::[ \t]*)~?\z"));
static MEMBER_TEMPLATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\.|->|::)\s*(\w+)\s*<"));
/// The first and last groups show that the name is declared, or is not the whole of what is used.
static BUILTIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:return\s+|(\w\s+|\.\s*|->\s*|\w::))?((?:::)?\b(?:threadIdx|blockIdx|blockDim|gridDim)\b)(\s*\.)?")
});
static ADDITIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A(?:([+-]=)|([+-])[^+>-])"));
static CAST: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A(?:(reinterpret_cast)\b|\([\w\s:]+(\))|[\w:]+\s*(\())"));
static ZERO: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A[<>]=?\s*(0|NULL|nullptr)\b"));
static UNROLL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(#\s*pragma\s+(?:no)?unroll[^\r\n]*|_Pragma\s*\(\s*"(?:no)?unroll[^"]*"\s*\))"#));
static DEVICE_SHARED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(__device__)\s+__shared__|__shared__\s+(__device__)"));
static EXTENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[\s*(__restrict(?:__)?)"));

impl Source {
    /// The edits for a refusal that clang reports at `offset`. None, if the text there is not of that kind.
    pub fn respell(&self, refusal: &Refusal, offset: usize) -> Vec<Edit> {
        let (bytes, line) = (&self.text.bytes, self.text.line_range(self.text.line_of(offset)));
        let (before, after) = (line.start..offset, offset..bytes.len());
        let replaced = |ranges: Vec<Range<usize>>, with: &dyn Fn(&str) -> String| -> Vec<Edit> {
            let edit =
                |range: Range<usize>| Edit::replace(range.clone(), with(&String::from_utf8_lossy(&bytes[range])));
            ranges.into_iter().map(edit).collect()
        };
        let removed = |ranges| replaced(ranges, &|_| String::new());
        match refusal {
            Refusal::MissingTemplate(name) => {
                let is_named =
                    |it: &Range<usize>| name.as_ref().is_none_or(|name| bytes[it.clone()] == *name.as_bytes());
                let is_meant = |it: &Range<usize>| it.start >= offset && is_named(it);
                let member = self.groups(&MEMBER_TEMPLATE, line).into_iter().find(is_meant);
                replaced(Vec::from_iter(member), &|name| format!("template {name}"))
            }
            Refusal::MissingTypename => {
                let first = SCOPED_NAME.is_match(&bytes[after]).then_some(offset..offset + 1);
                replaced(Vec::from_iter(first), &|first| format!("typename {first}"))
            }
            Refusal::ExtraQualification => removed(self.groups(&QUALIFIER, before)),
            Refusal::BuiltinVector => {
                let uses = BUILTIN.captures_iter(&bytes[line.clone()]);
                let whole = uses.filter(|it| it.get(1).or(it.get(3)).is_none()).filter_map(|it| it.get(2));
                let ranges = whole.map(|it| line.start + it.start()..line.start + it.end());
                replaced(ranges.collect(), &|name| format!("__cufix_vector({name})"))
            }
            Refusal::VoidArithmetic => {
                replaced(self.groups(&ADDITIVE, after), &|sign| format!("{sign} __cufix_bytes::tag() {sign}"))
            }
            Refusal::NarrowedPointer => replaced(self.groups(&CAST, after), &|part| match part {
                "reinterpret_cast" => "__cufix_narrow".to_owned(),
                parenthesis => format!("{parenthesis}(size_t)"),
            }),
            Refusal::OrderedNull => replaced(self.groups(&ZERO, after), &|_| "(void *)0".to_owned()),
            Refusal::Unroll => removed(self.unroll_before(offset)),
            Refusal::Percent => assembly::percents_in(&bytes[line.clone()], line.start),
            Refusal::DeviceLocal => removed(self.groups(&DEVICE_SHARED, line)),
            Refusal::QualifiedExtent => removed(self.groups(&EXTENT, line)),
            Refusal::BypassedInitialiser => self.brace_earlier_cases(offset),
        }
    }

    /// The groups that took part in each match within `range`.
    fn groups(&self, pattern: &Regex, range: Range<usize>) -> Vec<Range<usize>> {
        let matches = pattern.captures_iter(&self.text.bytes[range.clone()]);
        let groups = matches.flat_map(|parts| Vec::from_iter(parts.iter().skip(1).flatten()));
        groups.map(|it| range.start + it.start()..range.start + it.end()).collect()
    }

    /// The pragmas on the line of `offset`, or else on the nearest of the few lines above.
    fn unroll_before(&self, offset: usize) -> Vec<Range<usize>> {
        let lines = (1..=self.text.line_of(offset)).rev().take(6);
        let mut found = lines.map(|line| self.groups(&UNROLL, self.text.line_range(line)));
        found.find(|pragmas| !pragmas.is_empty()).unwrap_or_default()
    }

    /// Not where a later case uses the variable, as its name could then mean another.
    fn brace_earlier_cases(&self, offset: usize) -> Vec<Edit> {
        let Some(case) = ancestors(self.node_at(offset)).find(|it| it.kind() == "case_statement") else {
            return Vec::new();
        };
        let braces = |case: Node| {
            let declarations = Vec::from_iter(children(case).into_iter().filter(|it| it.kind() == "declaration"));
            let names = declarations.iter().flat_map(|&it| declarators(it)).filter_map(declared_name);
            let names = Vec::from_iter(names.map(|name| self.bytes_of(name)));
            let mut later = std::iter::successors(case.next_sibling(), Node::next_sibling).flat_map(descendants);
            let is_own = !later.any(|it| it.kind() == "identifier" && names.contains(&self.bytes_of(it)));
            let first = declarations.first().filter(|_| is_own)?;
            Some([Edit::insert(first.start_byte(), "{"), Edit::insert(case.end_byte(), "}")])
        };
        std::iter::successors(case.prev_sibling(), Node::prev_sibling).filter_map(braces).flatten().collect()
    }
}
