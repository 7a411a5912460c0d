//! Host code: where a wait for a stream can stand, what the streams are called there, and the text of the wait.

use tree_sitter::Node;

use crate::edit::Edit;
use crate::sites::Site;
use crate::source::Source;
use crate::syntax::{ancestors, children, descendants, field, function_of, is_loop, statement_of};
use crate::text::words;

/// A way to make later work follow what a stream holds. Streams are given as expressions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    /// One stream waits for another, and the host for neither.
    Event {
        of: String,
        by: String,
    },
    Stream(String),
    Device,
}

/// What follows the prefix in a name of CUDA's runtime or of HIP's.
fn runtime_name(name: &str) -> Option<&str> {
    name.strip_prefix("cuda").or_else(|| name.strip_prefix("hip"))
}

impl Source {
    /// The sites ahead of the statement at `later`, best first: ahead of the loops that do not hold `earlier` too.
    pub fn sites_between(&self, earlier: Option<usize>, later: usize) -> Vec<Site> {
        let (node, sites) = (self.node_at(later), self.sites([later]));
        let around = || ancestors(node).take_while(|&it| Some(it) != function_of(node));
        let holds_earlier = |node: &Node| earlier.is_some_and(|at| node.byte_range().contains(&at));
        let outer_loop = around().take_while(|it| !holds_earlier(it)).filter(|&it| is_loop(it)).last();
        let ahead = |node: Node| sites.iter().find(|site| site.next == node.start_byte() && site.offset <= site.next);
        let innermost = around().filter(|&it| statement_of(it) == Some(it)).find_map(ahead);
        let mut found = Vec::from_iter(outer_loop.and_then(ahead).into_iter().chain(innermost).cloned());
        found.dedup();
        found
    }

    /// The arguments of the calls at `offset` that may be a stream and have the same meaning at the site.
    pub fn streams_named(&self, offset: usize, site: &Site) -> Vec<String> {
        let Some(statement) = statement_of(self.node_at(offset)) else { return Vec::new() };
        let is_stream = |argument: &Node| {
            let list = argument.parent().expect("an argument stands in a list");
            let callee = list.parent().and_then(|call| field(call, "function")).map(|it| self.str_of(it));
            let root = descendants(*argument).find(|it| it.kind() == "identifier");
            let declaration = root.and_then(|it| self.local(self.bytes_of(it), offset));
            let ty = declaration.and_then(|(declaration, _)| field(declaration, "type"));
            match children(list) {
                all if list.kind() == "kernel_call_syntax" => all.get(3) == Some(argument),
                all if callee.as_deref() == Some("hipLaunchKernelGGL") => all.get(4) == Some(argument),
                all if callee.as_ref().is_some_and(|it| runtime_name(it).is_some_and(|it| it.ends_with("Async"))) => {
                    let is_direction = runtime_name(&self.str_of(*argument)).is_some_and(|it| it.starts_with("Memcpy"));
                    all.len() > 2 && all.last() == Some(argument) && !is_direction
                }
                _ => ty.into_iter().chain([*argument]).any(|it| self.str_of(it).to_lowercase().contains("stream")),
            }
        };
        let has_effect = |it: Node| ["call_", "update_", "assignment_"].iter().any(|kind| it.kind().starts_with(kind));
        let means_the_same = |name: Node| {
            let [here, there] = [offset, site.next].map(|at| self.local(self.bytes_of(name), at));
            name.kind() != "identifier" || here == there
        };
        let lists = descendants(statement).filter(|it| matches!(it.kind(), "argument_list" | "kernel_call_syntax"));
        let streams = lists.flat_map(children).filter(is_stream);
        let plain = streams.filter(|&it| descendants(it).all(|part| !has_effect(part) && means_the_same(part)));
        plain.map(|it| self.str_of(it).into_owned()).collect()
    }

    /// Whether the variable that an expression starts with is a local at the site, or is declared outside its function.
    pub fn can_name(&self, expression: &str, site: &Site) -> bool {
        let Some(name) = words(expression).next() else { return false };
        let outside = children(self.root()).into_iter().filter(|it| it.kind() == "declaration");
        self.local(name.as_bytes(), site.next).is_some()
            || outside.into_iter().any(|it| words(&self.str_of(it)).any(|word| word == name))
    }

    /// The macro or function that the code around `offset` passes the runtime's results to.
    fn checker(&self, offset: usize) -> Option<String> {
        let calls = descendants(function_of(self.node_at(offset))?).filter(|it| it.kind() == "call_expression");
        let checks = calls.filter(|call| {
            let arguments = field(*call, "arguments").map(children).unwrap_or_default();
            let gives_status = |text: &str| runtime_name(text).is_some_and(|it| !it.starts_with("GetError"));
            matches!(&arguments[..], [only] if only.kind() == "call_expression" && gives_status(&self.str_of(*only)))
                && call.parent().is_some_and(|it| it.kind() == "expression_statement")
        });
        let nearest = checks.min_by_key(|call| call.start_byte().abs_diff(offset))?;
        field(nearest, "function").filter(|it| it.kind() == "identifier").map(|it| self.str_of(it).into_owned())
    }

    /// Edits that put each wait at its site.
    pub fn insert_waits(&self, waits: &[(&Site, &Wait)]) -> Vec<Edit> {
        self.insert_waits_of("cuda", waits)
    }

    /// The same for the runtime whose names start with `api`.
    pub fn insert_waits_of(&self, api: &str, waits: &[(&Site, &Wait)]) -> Vec<Edit> {
        let text = String::from_utf8_lossy(&self.text.bytes);
        let numbered = (1..).map(|number| if number == 1 { "ready".to_owned() } else { format!("ready{number}") });
        let mut names = numbered.filter(|name| words(&text).all(|word| word != name));
        let mut statements: Vec<(&Site, String)> = Vec::new();
        for &(site, wait) in waits {
            let (mut lines, checker) = (Vec::new(), self.checker(site.next));
            let calls = match wait {
                Wait::Device => vec![format!("{api}DeviceSynchronize()")],
                Wait::Stream(stream) => vec![format!("{api}StreamSynchronize({stream})")],
                // The runtime keeps an event until the waits for it are over.
                Wait::Event { of, by } => {
                    let event = names.next().unwrap_or_default();
                    lines.push(format!("{api}Event_t {event};"));
                    vec![
                        format!("{api}EventCreateWithFlags(&{event}, {api}EventDisableTiming)"),
                        format!("{api}EventRecord({event}, {of})"),
                        format!("{api}StreamWaitEvent({by}, {event}, 0)"),
                        format!("{api}EventDestroy({event})"),
                    ]
                }
            };
            lines.extend(
                calls.iter().map(|call| checker.as_ref().map_or(format!("{call};"), |it| format!("{it}({call});"))),
            );
            let separator = match self.text.starts_line(site.next) {
                true => format!("{}{}", self.text.newline_at(site.next), self.text.indent_at(site.next)),
                false => " ".to_owned(),
            };
            match statements.iter_mut().find(|(known, _)| *known == site) {
                Some((_, earlier)) => *earlier = [earlier.clone(), lines.join(&separator)].join(&separator),
                None => statements.push((site, lines.join(&separator))),
            }
        }
        self.insert_statements(&statements)
    }
}
