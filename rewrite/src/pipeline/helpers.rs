//! Finds the user's own function for a PTX instruction.

use std::rc::Rc;

use regex::bytes::Regex;
use tree_sitter::Node;

use super::marks::{Pipeline, Wrapper};
use crate::sites::Site;
use crate::source::Source;
use crate::syntax::{ancestors, children, declared_name, descendants, field, function_of};
use crate::text::words;

impl Pipeline<'_> {
    /// The free functions of that many parameters which run the PTX that `pattern` matches, and no other. Those of
    /// the file itself come first, and then those with the plainest names.
    pub(super) fn wrappers(&self, pattern: &str, parameters: usize, site: &Site) -> Rc<[Wrapper]> {
        let key = (pattern.to_owned(), self.function_at(site.next).map(|function| function.start_byte()));
        self.wrappers.borrow_mut().entry(key).or_insert_with(|| self.find_wrappers(pattern, parameters, site)).clone()
    }

    fn find_wrappers(&self, pattern: &str, parameters: usize, site: &Site) -> Rc<[Wrapper]> {
        let pattern = Regex::new(pattern).expect("a fixed pattern");
        let mut found = Vec::new();
        for source in std::iter::once(self.source).chain(self.headers.iter().copied()) {
            let end = if source.path == self.source.path { site.offset } else { source.text.bytes.len() };
            for text in pattern.find_iter(&source.text.bytes[..end]) {
                let function = function_of(source.node_at(text.start())).filter(|it| it.end_byte() <= end);
                let instructions =
                    words(&String::from_utf8_lossy(text.as_bytes())).filter(|&it| it == "asm").count() + 1;
                let wrapper = function.and_then(|it| self.wrapper(source, it, (parameters, instructions), site));
                found.extend(wrapper.map(|wrapper| (source.path != self.source.path, wrapper)));
            }
        }
        found.sort_by_key(|(is_elsewhere, wrapper)| (*is_elsewhere, wrapper.name.len()));
        found.into_iter().map(|(_, wrapper)| wrapper).collect()
    }

    fn wrapper(&self, source: &Source, function: Node, shape: (usize, usize), site: &Site) -> Option<Wrapper> {
        let declarator = descendants(function).find(|node| node.kind() == "function_declarator")?;
        let (code, body) = (source.str_of(function).into_owned(), field(function, "body")?);
        let head = String::from_utf8_lossy(&source.text.bytes[function.start_byte()..body.start_byte()]);
        let parameters = children(field(declarator, "parameters")?);
        let required =
            parameters.iter().filter(|it| it.kind() == "parameter_declaration" && source.str_of(**it) != "void");
        let instructions = descendants(body).filter(|node| node.kind() == "gnu_asm_expression").count().max(1);
        let is_free = ancestors(function).all(|node| node.kind() != "field_declaration_list");
        let is_procedure = words(&head).any(|word| word == "void") && !head.contains("__global__");
        if (required.count(), instructions) != shape || !is_free || !is_procedure {
            return None;
        }
        let (around, text) =
            (namespaces(self.source, self.source.node_at(site.next)), String::from_utf8_lossy(&self.source.text.bytes));
        let mut path = namespaces(source, function);
        path.retain(|name| !around.contains(name));
        if path.first().is_some_and(|name| text.contains(&format!("using namespace {name};"))) {
            path.remove(0);
        }
        path.push(source.str_of(declared_name(declarator)?).into_owned());
        let is_template = function.parent().is_some_and(|it| it.kind() == "template_declaration");
        Some(Wrapper { name: path.join("::"), is_template, code })
    }
}

/// Outermost first.
fn namespaces(source: &Source, node: Node) -> Vec<String> {
    let around = ancestors(node).filter(|it| it.kind() == "namespace_definition");
    let mut names: Vec<String> = around.filter_map(|it| Some(source.str_of(field(it, "name")?).into_owned())).collect();
    names.reverse();
    names
}
