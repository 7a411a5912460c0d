//! What the text that this build leaves out would do to a patch in a build that has it.
//!
//! That is the inactive arms of each `#if`, the other definitions of each macro, and what the arguments of a template
//! fold away. Text under `#if 0` is in no build.

use std::ops::Range;

use tree_sitter::Node;

use crate::directives::{self, Kind};
use crate::macros::Macros;
use crate::semantics::Semantics;
use crate::sites::Site;
use crate::source::Source;
use crate::syntax::{
    Snippet, ancestors, children, declared_name, descendants, field, holds, is_loop, jump_target, outermost_function,
    statement_of,
};
use crate::text::ascii_words;

const CONTROL_WORDS: [&str; 6] = ["if", "else", "for", "while", "do", "switch"];

/// Text that another build has in the place of `range`.
struct Variant {
    range: Range<usize>,
    code: String,
    /// The words of the code and, for a macro, of its arguments.
    words: Vec<String>,
}

impl Variant {
    /// `None` unless the code is whole statements.
    fn parsed(&self) -> Option<Snippet> {
        Some(Snippet::new(&self.code)).filter(|snippet| snippet.statements().is_some() && !self.is_else())
    }

    fn is_else(&self) -> bool {
        ascii_words(&self.code).first().is_some_and(|word| word == "else")
    }

    /// Whether it is a part of a statement that the active text has the rest of.
    fn is_fragment(&self) -> bool {
        !self.code.trim().is_empty() && self.parsed().is_none()
    }
}

impl Source {
    /// The inactive arms that start within these bytes.
    fn arms_in(&self, range: Range<usize>) -> Vec<Variant> {
        let is_dead = |first: u32| {
            let opening = self.parsed().directives.lines.iter().find(|(lines, _)| lines.end() + 1 == first);
            opening
                .is_some_and(|(lines, _)| ascii_words(&directives::spelling(&self.text, lines.clone())) == ["if", "0"])
        };
        let arms = self.inactive().into_iter().filter(|arm| !is_dead(arm.lines.start)).map(|arm| {
            let code: Vec<&str> = arm.code.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
            let (code, [start, end]) =
                (code.join("\n"), [arm.lines.start, arm.lines.end].map(|it| self.text.line_range(it).start));
            Variant { range: start..end, words: ascii_words(&code), code }
        });
        arms.filter(|arm| range.contains(&arm.range.start)).collect()
    }

    pub(crate) fn inactive_words(&self, range: Range<usize>) -> impl Iterator<Item = String> {
        self.arms_in(range).into_iter().flat_map(|arm| arm.words)
    }

    fn variants_in(&self, function: Node, macros: &Macros) -> Vec<Variant> {
        let mut all = self.arms_in(function.byte_range());
        for name in descendants(function).filter(|node| node.kind().ends_with("identifier")) {
            let called = |user: &Node| matches!(user.kind(), "call_expression" | "function_declarator");
            let usage = name.parent().filter(called).unwrap_or(name);
            let is_closed = self.text.bytes[usage.end_byte()..].trim_ascii_start().starts_with(b";");
            all.extend(macros.variants(&self.str_of(name)).into_iter().map(|body| Variant {
                range: usage.byte_range(),
                code: format!("{body}{}", if is_closed { ";" } else { "" }),
                words: [ascii_words(body), ascii_words(&self.str_of(usage))].concat(),
            }));
        }
        all
    }

    /// Whether, in another build, the statement with these bytes is the body of another one, or has an `else`.
    pub(crate) fn adjoins_fragment(&self, range: Range<usize>) -> bool {
        let before =
            self.beside(range.start).map(|it| it.end_byte()).filter(|&end| end <= range.start).max().unwrap_or(0);
        let after = self.token_after(range.end).map_or(range.end, |token| token.start_byte());
        self.arms_in(before..range.start).iter().any(Variant::is_fragment)
            || self.arms_in(range.end..after).iter().any(Variant::is_else)
    }

    /// The line of inactive text that would capture a statement at the site, as its body or ahead of its `else`.
    pub fn straddles_in_other_builds(&self, site: &Site) -> Option<u32> {
        let lines = self.text.line_of(site.offset)..self.text.line_of(site.next);
        let first =
            self.parsed().directives.lines.iter().find(|(at, kind)| lines.contains(at.start()) && *kind != Kind::Other);
        let leaves_arm = first.is_some_and(|(_, kind)| *kind != Kind::If);
        let found = self
            .arms_in(site.offset..site.next)
            .into_iter()
            .find(|arm| arm.is_else() || leaves_arm && arm.is_fragment());
        found.map(|arm| self.text.line_of(arm.range.start))
    }

    /// The line of text that this build leaves out, and that may let only some threads get to `offset`. A `return`
    /// from a kernel counts only if `is_strict`.
    pub fn diverges_in_other_builds(&self, offset: usize, macros: &Macros, is_strict: bool) -> Option<u32> {
        let point = self.node_around(offset);
        let function = outermost_function(point)?;
        let variants = self.variants_in(function, macros);
        if variants.is_empty() {
            return None;
        }
        let guards = self.guards_of(offset, macros);
        let guard_inputs = self.dependence(offset, guards.clone(), Vec::new(), macros).names;
        let counts_returns = is_strict || !self.is_kernel(function, macros);
        let affects_control = |variant: &Variant| {
            let (at, is_guard_input) = (variant.range.start, |name: String| guard_inputs.contains(&name));
            let is_or_feeds_guard = |node: Node| {
                guards.contains(&node) || target_of(node).is_some_and(|it| is_guard_input(self.str_of(it).into()))
            };
            let changes_control = |snippet: &Snippet, node: Node| match node.kind() {
                "goto_statement" => true,
                "return_statement" => counts_returns && self.may_precede(at, offset),
                "break_statement" | "continue_statement" if jump_target(node).is_none() => {
                    ancestors(self.node_at(at)).find(|&outer| is_loop(outer)).is_some_and(|left| holds(left, point))
                }
                _ => {
                    target_of(node).is_some_and(|it| is_guard_input(snippet.text_of(it).into()))
                        && self.may_precede(at, offset)
                }
            };
            ancestors(self.node_at(at)).any(is_or_feeds_guard)
                || match variant.parsed() {
                    Some(snippet) => snippet.nodes().any(|node| changes_control(&snippet, node)),
                    None => (at..self.end_of_controlled_code(variant)).contains(&offset),
                }
        };
        let varies = |variant: &Variant| {
            let at = variant.range.start;
            let own = self.guards_of(at, macros).into_iter().filter(|it| !guards.contains(it));
            let has_call = Snippet::new(&variant.code).nodes().any(|node| node.kind() == "call_expression");
            has_call || self.dependence(at, own.collect(), variant.words.clone(), macros).may_vary()
        };
        variants
            .iter()
            .find(|variant| affects_control(variant) && varies(variant))
            .map(|it| self.text.line_of(it.range.start))
    }

    /// The line of a test that no instantiation here compiles, and that may let only some threads get to `offset`.
    pub fn diverges_in_other_instantiations(&self, offset: usize, semantics: &dyn Semantics) -> Option<u32> {
        let (point, macros) = (self.node_around(offset), semantics.macros());
        let function =
            outermost_function(point).filter(|_| ancestors(point).any(|it| it.kind() == "template_declaration"))?;
        let is_test = |node: &Node| matches!(node.kind(), "binary_expression" | "condition_clause");
        let mut tests = self.guards_of(offset, macros).into_iter().flat_map(descendants).filter(is_test);
        let is_compiled = |test: Node| {
            semantics.effects(self, function.byte_range()).iter().any(|(at, _)| test.byte_range().contains(at))
        };
        let found = tests.find(|&test| {
            self.dependence(offset, vec![test], Vec::new(), macros).names.contains("threadIdx") && !is_compiled(test)
        });
        found.map(|test| self.text.line_of(test.start_byte()))
    }

    /// Where the code ends that a fragment may control: the branch or loop whose header it is in, or what follows it.
    fn end_of_controlled_code(&self, fragment: &Variant) -> usize {
        let (start, node) = (fragment.range.start, self.node_at(fragment.range.start));
        let is_control = fragment.words.iter().any(|word| CONTROL_WORDS.contains(&word.as_str()));
        let block = ancestors(node).find(|node| node.kind() == "compound_statement").unwrap_or(node);
        let is_in_header = |statement: &Node| field(*statement, "condition").is_some_and(|it| start <= it.end_byte());
        let has_body = |statement: &Node| children(*statement).iter().any(|it| it.kind().ends_with("_statement"));
        let own = statement_of(node).filter(|&statement| statement != block && holds(block, statement));
        if fragment.code.matches('{').count() > fragment.code.matches('}').count() {
            block.end_byte()
        } else if let Some(control) = own.filter(|it| is_in_header(it) || is_control && has_body(it)) {
            control.end_byte()
        } else if is_control {
            children(block).into_iter().find(|it| it.start_byte() >= fragment.range.end).unwrap_or(block).end_byte()
        } else {
            start
        }
    }
}

/// The variable that a node gives a value to, as a whole or in a field.
fn target_of(node: Node) -> Option<Node> {
    let target = match node.kind() {
        "assignment_expression" => field(node, "left"),
        "update_expression" => field(node, "argument"),
        "init_declarator" => declared_name(node),
        _ => None,
    };
    descendants(target.filter(|it| it.kind() != "subscript_expression")?).find(|it| it.kind() == "identifier")
}
