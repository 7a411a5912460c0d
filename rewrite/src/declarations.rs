//! Declarations and statements as units that can be left out of a compile.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::Node;

use crate::edit::Edit;
use crate::source::Source;
use crate::syntax::{
    ancestors, children, declarators, declared_name, descendants, field, function_of, outermost_function, statement_of,
};

/// A `__global__` function with a body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelDefinition {
    pub name: String,
    pub line: u32,
    pub lines: std::ops::RangeInclusive<u32>,
    pub is_template: bool,
}

/// The smallest piece of text around an error that the rest of the file can do without.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Removable {
    pub range: Range<usize>,
    pub kind: Piece,
    /// The local variables that it may change.
    pub changes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// An initialiser, the right side of an assignment, a branch's condition, or an argument of a launch.
    Value,
    Statement,
    Declaration,
}

/// Whether it is an argument of HIP's launch macro, other than the kernel.
fn is_in_hip_launch(source: &Source, node: Node) -> bool {
    let list = node.parent().filter(|it| it.kind() == "argument_list" && node.is_named());
    let callee = list.filter(|it| it.named_child(0) != Some(node)).and_then(|it| field(it.parent()?, "function"));
    callee.is_some_and(|it| source.bytes_of(it) == b"hipLaunchKernelGGL")
}

fn is_value(node: Node) -> bool {
    let is_launch = |call: Node| children(call).iter().any(|part| part.kind() == "kernel_call_syntax");
    node.parent().filter(|_| node.is_named() && !node.kind().ends_with("_list")).is_some_and(|parent| {
        match parent.kind() {
            "init_declarator" => field(parent, "value") == Some(node),
            "assignment_expression" => field(parent, "right") == Some(node),
            "condition_clause" => {
                node.kind() != "declaration" && parent.parent().is_some_and(|of| of.kind() == "if_statement")
            }
            "argument_list" => parent.parent().is_some_and(is_launch),
            kind => kind == "kernel_call_syntax",
        }
    })
}

impl Source {
    pub fn kernel_definitions(&self) -> Vec<KernelDefinition> {
        if self.expansion.global.is_empty() {
            return Vec::new();
        }
        let functions = descendants(self.root()).filter(|node| node.kind() == "function_definition");
        let kernels = functions.filter_map(|function| {
            let name = declared_name(field(function, "declarator")?)?;
            let [first, line, last] =
                [function.start_byte(), name.start_byte(), function.end_byte()].map(|at| self.text.line_of(at));
            self.expansion.global.range(first..=line).next()?;
            let is_template = function.parent().is_some_and(|parent| parent.kind() == "template_declaration");
            Some(KernelDefinition { name: self.str_of(name).into_owned(), line, lines: first..=last, is_template })
        });
        kernels.collect()
    }

    /// The bodies of the kernel templates, with their braces.
    pub fn kernel_template_bodies(&self) -> Vec<Range<usize>> {
        let is_template = |function: Node| function.parent().is_some_and(|it| it.kind() == "template_declaration");
        self.bodies_marked(&self.expansion.global, is_template)
    }

    /// The bodies of the kernels and the `__device__` functions.
    pub fn device_bodies(&self) -> Vec<Range<usize>> {
        self.bodies_marked(&(&self.expansion.global | &self.expansion.device), |_| true)
    }

    /// Those of the `wanted` functions whose head has one of these lines.
    fn bodies_marked(&self, lines: &BTreeSet<u32>, wanted: impl Fn(Node) -> bool) -> Vec<Range<usize>> {
        if lines.is_empty() {
            return Vec::new();
        }
        let functions = descendants(self.root()).filter(|node| node.kind() == "function_definition" && wanted(*node));
        let bodies = functions.filter_map(|function| {
            let (name, body) = (declared_name(field(function, "declarator")?)?, field(function, "body")?);
            lines.range(self.text.line_of(function.start_byte())..=self.text.line_of(name.start_byte())).next()?;
            Some(body.byte_range())
        });
        bodies.collect()
    }

    /// The lines of the outermost function that holds `offset`.
    pub fn function_lines(&self, offset: usize) -> Option<std::ops::RangeInclusive<u32>> {
        let function = outermost_function(self.node_at(offset))?;
        Some(self.text.line_of(function.start_byte())..=self.text.line_of(function.end_byte()))
    }

    /// The pieces around `offset` that could be left out, smallest first.
    pub fn removables(&self, offset: usize) -> Vec<Removable> {
        let line = self.text.line_of(offset);
        let range = self.text.line_range(line).start..self.text.line_end(line);
        let whole_line = Removable { range, kind: Piece::Declaration, changes: Vec::new() };
        if self.parsed().directives.hides(line) {
            return vec![whole_line];
        }
        let is_member = |node: Node| {
            let lists = ["translation_unit", "declaration_list", "field_declaration_list"];
            node.parent().is_some_and(|parent| lists.contains(&parent.kind()))
        };
        let pieces = ancestors(self.node_at(offset)).filter_map(|node| {
            let is_statement = statement_of(node) == Some(node) && node.kind() != "case_statement";
            let sound = !node.is_error() || node.start_position().row == node.end_position().row;
            let kind = match () {
                _ if is_statement => Piece::Statement,
                _ if is_member(node) => Piece::Declaration,
                _ if (is_value(node) || is_in_hip_launch(self, node)) && function_of(node).is_some() => Piece::Value,
                _ => return None,
            };
            sound.then(|| Removable { range: node.byte_range(), kind, changes: self.changed_in(node) })
        });
        let pieces: Vec<Removable> = pieces.collect();
        if pieces.is_empty() { vec![whole_line] } else { pieces }
    }

    /// The variables from outside a piece that it assigns, takes the address of, or hands to a function.
    fn changed_in(&self, piece: Node) -> Vec<String> {
        let is_changed = |name: &Node| {
            let parts = ["field_expression", "subscript_expression", "parenthesized_expression"];
            let mut holders =
                ancestors(*name).skip_while(|node| node.parent().is_some_and(|of| parts.contains(&of.kind())));
            let (Some(whole), Some(user)) = (holders.next(), holders.next()) else { return false };
            let operator = field(user, "operator").map(|operator| operator.kind());
            user.kind() == "update_expression"
                || (user.kind() == "assignment_expression" && field(user, "left") == Some(whole))
                || (user.kind() == "pointer_expression" && operator == Some("&"))
                || (operator == Some(">>") && field(user, "right") == Some(whole))
                || (user.kind() == "argument_list" && user.parent().is_some_and(|call| children(call).len() == 2))
        };
        let declared =
            self.in_scope(piece.start_byte()).into_iter().filter_map(|(_, declarator)| declared_name(declarator));
        let locals: BTreeSet<_> = declared.map(|name| self.str_of(name)).collect();
        let names = descendants(piece).filter(|node| node.kind() == "identifier").filter(is_changed);
        let changed: BTreeSet<_> = names.map(|name| self.str_of(name)).filter(|name| locals.contains(name)).collect();
        changed.into_iter().map(|name| name.into_owned()).collect()
    }

    /// Puts `filler` in the place of a piece, and keeps its line ends and conditional directives.
    pub fn leave_out(&self, range: Range<usize>, filler: &str) -> Edit {
        let (first, last) = (self.text.line_of(range.start), self.text.line_of(range.end));
        let mut text = filler.as_bytes().to_vec();
        for line in first + 1..=last {
            text.push(b'\n');
            let bytes = &self.text.bytes[self.text.line_range(line).start..self.text.line_end(line)];
            if line < last && self.parsed().directives.hides(line) && !bytes.trim_ascii().starts_with(b"#pragma") {
                text.extend_from_slice(bytes);
            }
        }
        Edit::replace(range, text)
    }

    /// Turns the `__shared__` variable that is named at `offset` into a reference to raw shared bytes,
    /// since clang refuses the constructors that nvcc skips.
    pub fn strip_shared_constructor(&self, offset: usize) -> Option<Vec<Edit>> {
        let declaration = ancestors(self.node_at(offset)).find(|node| node.kind() == "declaration")?;
        let text = self.str_of(declaration);
        let keyword = declaration.start_byte() + text.find("__shared__")?;
        let mut edits = vec![Edit::replace(keyword..keyword + "__shared__".len(), "typedef")];
        if text.starts_with("static ") {
            edits.push(Edit::replace(declaration.start_byte()..declaration.start_byte() + "static".len(), ""));
        }
        for declarator in declarators(declaration) {
            let name = declared_name(declarator).filter(|_| declarator.kind() != "init_declarator")?;
            let (at, name) = (name.start_byte(), self.str_of(name));
            let (ty, raw) = (format!("__cufix_type_{name}"), format!("__cufix_raw_{name}"));
            edits.push(Edit::insert(at, "__cufix_type_"));
            let storage = format!(" alignas({ty}) __shared__ char {raw}[sizeof({ty})]; {ty} &{name} = *({ty} *){raw};");
            edits.push(Edit::insert(declaration.end_byte(), storage));
        }
        Some(edits)
    }

    /// The whole element access, call or assignment target that a compiler location points into.
    pub fn access_at(&self, offset: usize) -> Range<usize> {
        let token = self.node_at(offset);
        let assigned = token.parent().filter(|parent| parent.kind() == "assignment_expression" && !token.is_named());
        if let Some(target) = assigned.and_then(|assignment| field(assignment, "left")) {
            return target.byte_range();
        }
        let kinds = [
            "subscript_expression",
            "field_expression",
            "pointer_expression",
            "call_expression",
            "qualified_identifier",
            "update_expression",
            "template_function",
        ];
        let wider = ancestors(token).skip(1).take_while(|node| kinds.contains(&node.kind()));
        wider.last().unwrap_or(token).byte_range()
    }
}
