//! Declarations of one function that disagree on `__host__` and `__device__`. nvcc adds them up, and clang takes them
//! for different functions.

use tree_sitter::Node;

use crate::edit::Edit;
use crate::source::Source;
use crate::syntax::{ancestors, children, declared_name, descendants, field};

/// A function's name and its number of parameters.
type Signature = (String, usize);

struct Declaration<'a> {
    source: &'a Source,
    start: usize,
    says_host: bool,
    says_device: bool,
}

impl Source {
    /// Makes the function that is declared at `offset` agree with the declarations in `all` that it may belong to:
    /// those with its signature that have no body or are templates.
    pub fn unite_spaces<'a>(&'a self, offset: usize, all: impl Iterator<Item = &'a Source>) -> Vec<(&'a Source, Edit)> {
        let mut around = ancestors(self.node_at(offset)).take_while(|it| it.kind() != "parameter_list");
        let own = around.find(|it| it.kind() == "function_declarator");
        let Some((own, signature)) = own.and_then(|it| Some((it, self.signature(it)?))) else { return Vec::new() };
        let others = all.flat_map(|source| source.open_declarations(&signature));
        let declarations = Vec::from_iter(self.declaration(own).into_iter().chain(others));
        if !declarations.iter().any(|it| it.says_device) {
            return Vec::new();
        }
        let is_host = declarations.iter().any(|it| it.says_host);
        let lacking = declarations.into_iter().filter(|it| !it.says_device || it.says_host != is_host);
        let spaces = if is_host { "__host__ __device__ " } else { "__device__ " };
        lacking.map(|it| (it.source, Edit::insert(it.start, spaces))).collect()
    }

    fn open_declarations(&self, signature: &Signature) -> Vec<Declaration<'_>> {
        if !String::from_utf8_lossy(&self.text.bytes).contains(&signature.0) {
            return Vec::new();
        }
        let is_template = |it: Node| it.parent().is_some_and(|of| of.kind() == "template_declaration");
        let is_open = |&it: &Node| owner(it).is_some_and(|it| it.kind() != "function_definition" || is_template(it));
        let all = descendants(self.root()).filter(|node| node.kind() == "function_declarator");
        let same = all.filter(|&it| self.signature(it).as_ref() == Some(signature));
        same.filter(is_open).filter_map(|it| self.declaration(it)).collect()
    }

    fn signature(&self, declarator: Node) -> Option<Signature> {
        let mut names = std::iter::successors(field(declarator, "declarator"), |&it| field(it, "name"));
        let name = names.find(|it| it.kind() == "operator_name").or_else(|| declared_name(declarator))?;
        Some((self.str_of(name).into_owned(), children(field(declarator, "parameters")?).len()))
    }

    /// `None` for a kernel.
    fn declaration(&self, declarator: Node) -> Option<Declaration<'_>> {
        let start = owner(declarator)?.start_byte();
        let lines = self.text.line_of(start)..=self.text.line_of(declarator.start_byte());
        let [is_kernel, says_host, says_device] =
            [&self.expansion.global, &self.expansion.host, &self.expansion.device]
                .map(|saying| saying.range(lines.clone()).next().is_some());
        (!is_kernel).then_some(Declaration { source: self, start, says_host, says_device })
    }
}

fn owner(declarator: Node) -> Option<Node> {
    ancestors(declarator).find(|it| !it.kind().ends_with("_declarator"))
}
