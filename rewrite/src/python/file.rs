//! Reads a Python file for its CUDA sources.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::Node;

use super::launcher::LAUNCHER;
use super::libraries::{COMPILERS, implicit_headers};
use super::reader::{Compile, LaunchStyle, Reader};
use super::traced::{Kind, Traced};
use crate::syntax::{self, descendants, field};
use crate::text::{Text, words};

const LONGEST_QUOTE: usize = 40;

pub struct PythonFile {
    pub text: Text,
    pub sources: Vec<CudaString>,
    /// The line of each call whose source could not be worked out, and why.
    pub left_out: Vec<(u32, String)>,
    pub(super) path: String,
}

/// One text that a library compiles, with host code for the launches that Python makes.
pub struct CudaString {
    pub(super) traced: Traced,
    /// The line of the call that compiles it.
    pub line: u32,
    /// As for nvcc.
    pub options: Vec<String>,
    /// Why there may be more of them, if so.
    pub unknown_option: Option<String>,
    pub instantiations: Vec<String>,
    /// Whether its literals are known to make no other text than this.
    pub is_constant: bool,
}

impl CudaString {
    pub fn bytes(&self) -> &[u8] {
        &self.traced.bytes
    }

    /// The bytes of the Python file that this one stems from.
    pub fn origin(&self, offset: usize) -> Range<usize> {
        let origins = &self.traced.origins;
        origins.get(offset).or(origins.last()).map_or(0..0, |origin| origin.range.clone())
    }
}

impl PythonFile {
    /// `path` is the value of `__file__`.
    pub fn read(bytes: Vec<u8>, path: &str) -> PythonFile {
        let (tree, text) = (syntax::parse_as(&tree_sitter_python::LANGUAGE.into(), &bytes), Text::new(bytes));
        let root = tree.root_node();
        let mut reader = Reader::new(&text.bytes, path, root);
        reader.run(root);
        reader.run_uncalled(root);
        reader.compiles.retain(|compile| compile.is_reached);

        let mut left_out = unreached(&reader, root, &text);
        left_out.extend(unreadable(&text));
        for Compile { call, text: source, .. } in &reader.compiles {
            left_out.extend(source.as_ref().err().map(|cause| (text.line_of(call.start_byte()), blame(*cause, &text))));
        }
        // Where a source is left out, the strings that no compile took are likely its pieces.
        let strays = if left_out.is_empty() { strays(&reader) } else { Vec::new() };
        let known = reader.compiles.iter().map(|compile| (compile, left_out.is_empty()));
        let all = known.chain(strays.iter().map(|stray| (stray, false)));
        let sources = all.filter_map(|(compile, is_all_seen)| finish(compile, is_all_seen, &text)).collect();
        drop(reader);
        PythonFile { sources, left_out: left_out.into_iter().collect(), path: path.to_owned(), text }
    }
}

fn finish(compile: &Compile, is_all_seen: bool, file: &Text) -> Option<CudaString> {
    let (own, call) = (compile.text.as_ref().ok()?, compile.call.byte_range());
    let mut traced = Traced::new(&compile.opening, call.clone(), Kind::Added);
    traced.append(own);
    traced.append(&Traced::new("\n\n", call.clone(), Kind::Added));
    let code = own.string();
    // A launch of a name that the source lacks fails in Python, and should not fail the compile.
    let may_define = |name: &str| {
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || " _:<>,*-".contains(it));
        let is_spelt =
            |first| code.contains("##") || code.contains("#include \"") || words(&code).any(|it| it == first);
        is_plain && words(name).next().is_some_and(is_spelt)
    };
    for (number, launch) in compile.launches.iter().filter(|launch| may_define(&launch.kernel)).enumerate() {
        let code = launch.code(&file.bytes).replace(LAUNCHER, &format!("{LAUNCHER}_{number}"));
        traced.append(&Traced::new(code, launch.call.byte_range(), Kind::Added));
    }
    let has_macros = compile.options.iter().any(|option| option.starts_with("-D") || option.starts_with("--define"));
    Some(CudaString {
        line: file.line_of(call.start),
        options: compile.options.clone(),
        unknown_option: compile.unknown_option.map(|cause| blame(cause, file)),
        instantiations: compile.instantiations.iter().cloned().collect(),
        is_constant: is_all_seen && !has_macros && compile.unknown_option.is_none() && !own.has(Kind::Filled),
        traced,
    })
}

fn blame(cause: Node, file: &Text) -> String {
    let code = String::from_utf8_lossy(&file.bytes[cause.byte_range()]);
    let start: String = code.lines().next().unwrap_or_default().chars().take(LONGEST_QUOTE).collect();
    let dots = if start.len() < code.len() { "..." } else { "" };
    format!("`{start}{dots}` (line {}) could not be worked out", file.line_of(cause.start_byte()))
}

/// What would hide calls from the parser.
fn unreadable(file: &Text) -> Option<(u32, String)> {
    let zero =
        file.bytes.iter().position(|&byte| byte == 0).map(|at| (at, "the file is binary or UTF-16; save it as UTF-8"));
    let lone = file
        .lone_carriage_return()
        .map(|at| (at, "a carriage return has no line feed after it; save the file with LF or CRLF"));
    zero.or(lone).map(|(at, why)| (file.line_of(at), why.to_owned()))
}

/// The calls of a compiler that the reader never came to, and the mentions of one in code that did not parse.
fn unreached(reader: &Reader, root: Node, file: &Text) -> BTreeSet<(u32, String)> {
    let names = descendants(root).filter(|node| node.kind() == "identifier" && COMPILERS.contains(&reader.code(*node)));
    let missed = names.filter_map(|name| {
        let callee = name.parent().filter(|it| field(*it, "attribute") == Some(name)).unwrap_or(name);
        let call = callee.parent().filter(|it| field(*it, "function") == Some(callee));
        let why = match call {
            _ if syntax::ancestors(call.unwrap_or(name)).take(2).any(|it| it.is_error()) => {
                "the code around it does not parse"
            }
            Some(call) if call.has_error() => "the call does not parse",
            Some(call) if reader.reached.contains(&call.id()) => return None,
            Some(_) if reader.is_spent() => "the file takes too many steps to read",
            Some(_) => "the call is not reached with the values that the file gives",
            None => return None,
        };
        Some((file.line_of(name.start_byte()), why.to_owned()))
    });
    missed.collect()
}

/// The texts with a kernel that no compile was seen to take, each at its longest. Some other file may compile them.
fn strays<'t>(reader: &Reader<'t>) -> Vec<Compile<'t>> {
    let compiled = reader.compiles.iter().filter_map(|compile| compile.text.as_ref().ok());
    let mut taken: BTreeSet<usize> = compiled.flat_map(|text| text.literals()).collect();
    let mut strays = Vec::new();
    for (node, text) in reader.texts.iter().rev() {
        let starts = (0..text.bytes.len()).filter(|&at| text.bytes[at..].starts_with(b"__global__"));
        let is_new = starts.filter_map(|at| text.origins[at].quoting()).any(|it| !taken.contains(&it.literal));
        if is_new && text.bytes.contains(&b'}') {
            taken.extend(text.literals());
            strays.push(Compile {
                opening: implicit_headers(text),
                ..Compile::new(*node, Ok(text.clone()), LaunchStyle::Unread)
            });
        }
    }
    strays.reverse();
    strays
}
