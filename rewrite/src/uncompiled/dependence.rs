//! Data and control dependence within one function, from its text alone.
//!
//! Locals are followed to every value that they are given, wherever that happens. What the text does not show, such as
//! the result of a call or a member, counts as differing between threads.

use std::collections::BTreeSet;

use tree_sitter::Node;

use crate::macros::Macros;
use crate::source::Source;
use crate::syntax::{ancestors, children, descendants, field, function_of, holds, is_loop, jump_target, operator};
use crate::text::ascii_words;

/// Calls that give every thread the same result for the same arguments.
const UNIFORM_CALLS: [&str; 9] = [
    "min",
    "max",
    "abs",
    "sizeof",
    "static_cast",
    "reinterpret_cast",
    "__syncthreads_or",
    "__syncthreads_and",
    "__syncthreads_count",
];

/// What some values depend on.
#[derive(Default)]
pub(crate) struct Dependence {
    /// They depend on the thread, or on something that the text does not show.
    pub on_thread: bool,
    /// The positions of the function's own parameters, unless it is a kernel.
    pub parameters: BTreeSet<usize>,
    /// Every name that was met on the way.
    pub names: BTreeSet<String>,
}

impl Dependence {
    pub fn may_vary(&self) -> bool {
        self.on_thread || !self.parameters.is_empty()
    }
}

/// The expressions that decide whether one of the statements around `node` runs it.
fn guards(node: Node) -> Vec<Node> {
    let function = function_of(node);
    let around = ancestors(node).take_while(|&outer| Some(outer) != function);
    let tests = around.filter_map(|outer| match outer.kind() {
        "for_range_loop" => field(outer, "right"),
        "binary_expression" => field(outer, "left").filter(|_| matches!(operator(outer), "&&" | "||")),
        // A macro with a block after it.
        "function_definition" => field(outer, "declarator"),
        _ => field(outer, "condition"),
    });
    tests
        .filter(|&test| !holds(test, node) || test.parent().and_then(enclosing_statement).is_some_and(is_loop))
        .collect()
}

fn enclosing_statement(node: Node) -> Option<Node> {
    ancestors(node).find(|outer| outer.kind().ends_with("_statement"))
}

impl Source {
    pub(crate) fn is_kernel(&self, function: Node, macros: &Macros) -> bool {
        let header = function.start_byte()..field(function, "body").unwrap_or(function).start_byte();
        let header = ascii_words(&String::from_utf8_lossy(&self.text.bytes[header]));
        header.iter().any(|word| macros.words(word).contains("__global__"))
    }

    /// Whether a thread can be at `earlier` before it gets to `offset`.
    pub(crate) fn may_precede(&self, earlier: usize, offset: usize) -> bool {
        earlier < offset
            || ancestors(self.node_around(offset)).any(|it| is_loop(it) && it.byte_range().contains(&earlier))
    }

    /// The expressions that decide whether a thread which enters the function gets to `offset`. A kernel's threads may
    /// `return` first.
    pub(crate) fn guards_of(&self, offset: usize, macros: &Macros) -> Vec<Node<'_>> {
        let node = self.node_around(offset);
        let Some(function) = function_of(node) else { return Vec::new() };
        let is_kernel = self.is_kernel(function, macros);
        let skips = |jump: &Node| match jump_target(*jump) {
            Some(left) if is_loop(left) => holds(left, node),
            Some(left) => left == function && !is_kernel && self.may_precede(jump.start_byte(), offset),
            None => jump.kind() == "goto_statement",
        };
        descendants(function).filter(skips).chain([node]).flat_map(guards).collect()
    }

    /// What `expressions` in the function around `offset` depend on, together with `names` as they resolve at `offset`.
    pub(crate) fn dependence<'a>(
        &'a self,
        offset: usize,
        mut expressions: Vec<Node<'a>>,
        names: Vec<String>,
        macros: &Macros,
    ) -> Dependence {
        let mut found = Dependence::default();
        let Some(function) = function_of(self.node_at(offset)) else { return Dependence { on_thread: true, ..found } };
        let is_method = ancestors(function).any(|outer| outer.kind() == "field_declaration_list")
            || field(function, "declarator")
                .is_some_and(|it| self.str_of(it).split('(').next().is_some_and(|it| it.contains("::")));
        let (mut names, mut seen) = (Vec::from_iter(names.into_iter().map(|name| (name, offset))), BTreeSet::new());
        loop {
            for node in expressions.drain(..).filter(|node| seen.insert(node.id())).flat_map(descendants) {
                found.on_thread |= node.is_error() || node.kind() == "this" || self.is_opaque_call(node, macros);
                names.extend(
                    node.kind()
                        .ends_with("identifier")
                        .then(|| (self.str_of(node).into_owned(), node.start_byte()))
                        .filter(|_| node.kind() != "field_identifier"),
                );
            }
            let Some((word, at)) = names.pop() else { return found };
            for name in macros.words(&word) {
                match self.local(name.as_bytes(), at) {
                    Some((declaration, declarator)) if seen.insert(declarator.id()) => {
                        let values = self.values_of(declarator);
                        let list = declaration.parent().filter(|list| list.kind() == "parameter_list");
                        let owner = function_of(declaration).filter(|&owner| !self.is_kernel(owner, macros));
                        match list {
                            Some(list) if owner == Some(function) => {
                                found.parameters.extend(children(list).iter().position(|&it| it == declaration))
                            }
                            Some(_) => found.on_thread |= owner.is_some(),
                            None => {
                                found.on_thread |= values.is_empty() && !self.str_of(declaration).contains("__shared__")
                            }
                        }
                        expressions
                            .extend(values.into_iter().flat_map(|value| guards(value).into_iter().chain([value])));
                    }
                    Some(_) => {}
                    None => {
                        let may_be_member = is_method
                            && name.contains(char::is_lowercase)
                            && !name.ends_with("Dim")
                            && name != "blockIdx";
                        found.on_thread |= name == "threadIdx" || may_be_member;
                    }
                }
                found.names.insert(name);
            }
        }
    }

    fn is_opaque_call(&self, node: Node, macros: &Macros) -> bool {
        let callee =
            field(node, "function").filter(|it| node.kind() == "call_expression" && it.kind() != "primitive_type");
        callee.is_some_and(|callee| {
            let name = ascii_words(self.str_of(callee).split('<').next().unwrap_or_default()).pop().unwrap_or_default();
            !UNIFORM_CALLS.contains(&name.as_str()) && !macros.defines(&name)
        })
    }
}
