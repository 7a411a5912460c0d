//! Lists what a file defines at file or namespace scope, in active and in inactive text.

use tree_sitter::Node;

use crate::definition::{Defines, Definition};
use crate::source::Source;
use crate::syntax::{children, declarators, declared_name, field, parse};
use crate::text::words;

impl Source {
    pub fn definitions(&self) -> &[Definition] {
        self.definitions.get_or_init(|| {
            let directives = &self.parsed().directives;
            let mut found = self.definitions_under(self.root(), &self.text.bytes, 1, true);
            for lines in &directives.inactive {
                if !found.iter().any(|it| it.is_active && it.lines.contains(&lines.start)) {
                    let bytes = directives.code_alone(&self.text, lines.clone());
                    found.extend(self.definitions_under(parse(&bytes).root_node(), &bytes, lines.start, false));
                }
            }
            for (lines, _) in &directives.lines {
                let code = self.code_of(lines.clone());
                if let ["define" | "undef", name] = words(&code).take(2).collect::<Vec<_>>()[..] {
                    let is_active = self.is_active(*lines.start());
                    let (names, lines) = (vec![name.to_owned()], lines.clone());
                    found.push(Definition { kind: Defines::Macro, names, lines, code, is_active });
                }
            }
            found
        })
    }

    /// `bytes` is the text that `root` was parsed from, which starts at `first_line`.
    fn definitions_under(&self, root: Node, bytes: &[u8], first_line: u32, is_active: bool) -> Vec<Definition> {
        let (mut found, mut work) = (Vec::new(), children(root));
        while let Some(node) = work.pop() {
            if matches!(node.kind(), "namespace_definition" | "linkage_specification") {
                work.extend(field(node, "body"));
                continue;
            } else if node.kind() == "declaration_list" || node.is_error() && node.named_child_count() > 1 {
                work.extend(children(node));
                continue;
            }
            let [first, last] = [node.start_position(), node.end_position()].map(|at| first_line + at.row as u32);
            let spelt = |name: Node| String::from_utf8_lossy(&bytes[name.byte_range()]).into_owned();
            let (names, code) = (names_of(node).into_iter().map(spelt).collect(), self.code_of(first..=last));
            let inner = if node.kind() == "template_declaration" { children(node).pop() } else { Some(node) };
            let is_run_time_function = inner.is_some_and(|it| it.kind() == "function_definition")
                && !words(code.split('{').next().unwrap_or_default()).any(|it| it == "constexpr" || it == "consteval");
            let kind = if is_run_time_function { Defines::Function } else { Defines::Other };
            found.push(Definition { kind, names, lines: first..=last, code, is_active });
        }
        found
    }
}

fn names_of(node: Node) -> Vec<Node> {
    let type_name = |node: Node<'_>| node.kind() == "type_identifier";
    let mut names = Vec::new();
    match node.kind() {
        "template_declaration" => names.extend(children(node).pop().into_iter().flat_map(names_of)),
        "identifier" | "type_identifier" | "namespace_identifier" => names.push(node),
        "qualified_identifier" | "template_type" | "enumerator" | "alias_declaration" | "concept_definition" => {
            names.extend(field(node, "name").into_iter().flat_map(names_of));
        }
        "using_declaration" | "enumerator_list" => names.extend(children(node).into_iter().flat_map(names_of)),
        "struct_specifier" | "class_specifier" | "union_specifier" | "enum_specifier" => {
            let parts = [field(node, "name"), field(node, "body")].into_iter().flatten();
            names.extend(parts.filter(|_| field(node, "body").is_some()).flat_map(names_of));
        }
        _ => {
            names.extend(
                field(node, "type").filter(|it| it.kind().ends_with("_specifier")).into_iter().flat_map(names_of),
            );
            for declarator in declarators(node) {
                let mut inner = std::iter::successors(Some(declarator), |&it| field(it, "declarator"));
                names.extend(inner.find(|&it| type_name(it)).or_else(|| declared_name(declarator)));
            }
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::source::Expansion;

    #[test]
    fn both_arms_of_a_conditional_define_their_names() {
        let text = "#if A\nenum { N = 2 };\n#else\ntypedef double real[2];\nnamespace n { using wide = long; }\n\
                    template <> struct Traits<int> { int x; };\n#define M 1\n#endif\nconstexpr int f() { return N; }\n";
        let expansion = Expansion { active: [2, 9].into(), ..Expansion::default() };
        let source = Source::new(Path::new("a.cu").into(), text.into(), expansion);
        let mut found = Vec::from_iter(source.definitions().iter().map(|it| (it.names.join(" "), it.is_active)));
        found.sort();
        let expected = [("M", false), ("N", true), ("Traits", false), ("f", true), ("real", false), ("wide", false)];
        assert_eq!(found, expected.map(|(name, is_active)| (name.to_owned(), is_active)));
    }
}
