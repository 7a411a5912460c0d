//! What PyTorch, CuPy and PyCUDA do with CUDA source: the calls that compile it, and those that launch its kernels.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::bytes::Regex;
use tree_sitter::Node;

use super::launcher::Launch;
use super::reader::{Compile, LaunchStyle, Reader, cause};
use super::traced::{Kind, Traced};
use super::value::{Arguments, Value};
use crate::syntax::{descendants, field};

pub const COMPILERS: [&str; 5] = ["load_inline", "RawKernel", "RawModule", "SourceModule", "DynamicSourceModule"];
/// Of one call.
const MOST_TEXTS: usize = 16;
/// Of one kernel.
const MOST_LAUNCHES: usize = 16;

/// A parameter's position and its name.
type Parameter = (usize, &'static str);

struct Signature {
    source: Parameter,
    /// Each with what turns a value into a flag.
    options: &'static [(Parameter, &'static str)],
    style: LaunchStyle,
}

fn signature(name: &str) -> Option<Signature> {
    const KEYWORD: usize = usize::MAX;
    let (source, options, style): (_, &[_], _) = match name {
        "load_inline" => (
            (2, "cuda_sources"),
            &[((KEYWORD, "extra_cuda_cflags"), ""), ((KEYWORD, "extra_include_paths"), "-I")],
            LaunchStyle::Unread,
        ),
        "RawKernel" => ((0, "code"), &[((2, "options"), "")], LaunchStyle::CuPy),
        "RawModule" => ((0, "code"), &[((1, "options"), "")], LaunchStyle::CuPy),
        "SourceModule" | "DynamicSourceModule" => (
            (0, "source"),
            &[((2, "options"), ""), ((5, "arch"), "-arch="), ((8, "include_dirs"), "-I")],
            LaunchStyle::PyCuda,
        ),
        _ => return None,
    };
    Some(Signature { source, options, style })
}

/// Whether a file's text names a function that compiles CUDA source. It is not parsed.
pub fn names_compiler(text: &[u8]) -> bool {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"(?-u)\b({})\b", COMPILERS.join("|"))).expect("a fixed pattern"));
    NAME.is_match(text)
}

impl<'t> Reader<'t> {
    /// `None` if the name is not one of [`COMPILERS`].
    pub fn compile(&mut self, name: &str, arguments: &Arguments<'t>, call: Node<'t>) -> Option<Value<'t>> {
        let signature = signature(name)?;
        Some(self.for_each_argument(arguments, call, &mut |reader, arguments| {
            let source = arguments.get(signature.source.0, signature.source.1).or(arguments.rest.clone())?;
            let text = reader.source_text(&source, call)?;
            let is_cooperative =
                arguments.keyword("enable_cooperative_groups").is_some_and(|it| it.truth() != Some(false));
            let style = if is_cooperative { LaunchStyle::Unread } else { signature.style };
            let mut compile = Compile::new(call, text, style);
            compile.unknown_option = cause(arguments.rest.as_slice());
            for &((position, name), flag) in signature.options {
                let given = arguments.get(position, name).filter(|it| *it != Value::None);
                for item in given.into_iter().flat_map(|it| it.items().unwrap_or(vec![it])) {
                    match item.string() {
                        // `load_inline` hands its flags to a shell.
                        Some(words) if flag.is_empty() && signature.style == LaunchStyle::Unread => {
                            compile.options.extend(words.split_whitespace().map(str::to_owned))
                        }
                        Some(word) => compile.options.push(format!("{flag}{word}")),
                        None => compile.unknown_option = Some(cause(&[item]).unwrap_or(call)),
                    }
                }
            }
            let names = arguments.keyword("name_expressions").and_then(|names| names.items()).unwrap_or_default();
            compile.instantiations = names.iter().filter_map(Value::string).filter(|name| name.contains('<')).collect();
            if let (Ok(text), "load_inline") = (&compile.text, name) {
                let is_bare = arguments.keyword("no_implicit_headers").is_some_and(|it| it.truth() == Some(true));
                compile.opening = if is_bare { String::new() } else { implicit_headers(text) };
            }
            let index = reader.record(compile);
            match name {
                "RawKernel" => reader.kernel(index, arguments),
                "load_inline" => None,
                _ => Some(Value::Module(index)),
            }
        }))
    }

    /// `None` if there is no CUDA source. A list of texts is joined by lines.
    fn source_text(&mut self, source: &Value<'t>, call: Node<'t>) -> Option<Result<Rc<Traced>, Node<'t>>> {
        if source.truth() == Some(false) {
            return None;
        }
        let (items, glue) =
            (source.items().unwrap_or(vec![source.clone()]), Traced::new("\n", call.byte_range(), Kind::Added));
        let texts = items.iter().map(|item| if let Value::Text(text) = item { Some([&glue, text]) } else { None });
        Some(match texts.collect::<Option<Vec<_>>>().and_then(|all| self.joined(all.into_iter().flatten().skip(1))) {
            Some(Value::Text(text)) => Ok(text),
            _ => Err(cause(&items).or_else(|| self.imported(&items, call)).unwrap_or(call)),
        })
    }

    /// Where the call names the first of these values that comes from another file.
    fn imported(&self, values: &[Value], call: Node<'t>) -> Option<Node<'t>> {
        let name =
            values.iter().find_map(|it| if let Value::Named(name) = it { name.rsplit('.').next() } else { None })?;
        descendants(field(call, "arguments")?).filter(|node| self.code(*node) == name).last()
    }

    /// Gives its index. One text with one set of flags is one compile, whichever calls take it.
    fn record(&mut self, mut compile: Compile<'t>) -> usize {
        let find = |all: &[Compile], it: &Compile| {
            all.iter().position(|own| (&own.text, &own.options, own.style) == (&it.text, &it.options, it.style))
        };
        let count = self.compiles.iter().filter(|own| own.call == compile.call).count();
        if count >= MOST_TEXTS && find(&self.compiles, &compile).is_none() {
            compile = Compile::new(compile.call, Err(compile.call), compile.style);
        }
        let (index, instantiations) = (find(&self.compiles, &compile), std::mem::take(&mut compile.instantiations));
        let index = index.unwrap_or_else(|| {
            self.compiles.push(compile);
            self.compiles.len() - 1
        });
        if !self.is_trial {
            self.compiles[index].is_reached = true;
            self.compiles[index].instantiations.extend(instantiations);
        }
        index
    }

    fn kernel(&mut self, index: usize, arguments: &Arguments<'t>) -> Option<Value<'t>> {
        let name = arguments.keyword("name").or(arguments.positional.get(1).cloned())?.string()?;
        Some(Value::Kernel(index, name.into()))
    }

    pub fn compiled_method(
        &mut self,
        owner: &Value<'t>,
        method: &str,
        arguments: &Arguments<'t>,
        call: Node<'t>,
    ) -> Option<Value<'t>> {
        let (index, name) = match (owner, method) {
            (&Value::Module(index), "get_function") => {
                let mut kernel = |_: &mut Self, own: &Arguments<'t>| {
                    Some(Value::Kernel(index, own.get(0, "name")?.string()?.into()))
                };
                return Some(self.for_each_argument(arguments, call, &mut kernel));
            }
            (Value::Kernel(..), "prepare") => return Some(owner.clone()),
            (Value::Kernel(index, name), _) if !self.is_trial => (*index, name),
            _ => return None,
        };
        let after = |skipped: usize| arguments.positional.get(skipped..).unwrap_or_default().to_vec();
        let (grid, block, shared, given) = match (self.compiles[index].style, method) {
            (LaunchStyle::CuPy, "__call__") => {
                let given = arguments.get(2, "args").and_then(|args| args.items()).unwrap_or_default();
                (arguments.get(0, "grid"), arguments.get(1, "block"), arguments.keyword("shared_mem"), given)
            }
            (LaunchStyle::PyCuda, "__call__") => {
                let grid = arguments.keyword("grid").or(arguments.rest.clone()).or(Some(Value::Int(1)));
                (grid, arguments.keyword("block"), arguments.keyword("shared"), after(0))
            }
            (LaunchStyle::PyCuda, "prepared_call" | "prepared_timed_call" | "prepared_async_call") => {
                let given = after(if method == "prepared_async_call" { 3 } else { 2 });
                (arguments.get(0, "grid"), arguments.get(1, "block"), arguments.keyword("shared_size"), given)
            }
            _ => return None,
        };
        let shared = shared.filter(|it| *it != Value::None).or(arguments.rest.is_none().then_some(Value::Int(0)));
        let shape = [grid, block, shared].map(|it| it.unwrap_or_else(|| self.unknown(call)));
        self.for_each_choice(&shape, call, &mut |reader, shape| {
            let decided = |it: &[Value<'t>; 3]| {
                reader.guards.iter().find(|guard| guard.0 == it[0]).map(|guard| it[2 - usize::from(guard.1)].clone())
            };
            let launch = Launch {
                call,
                kernel: name.to_string(),
                shape: [0, 1, 2].map(|at| shape[at].clone()),
                arguments: given.iter().map(|value| value.chosen(&decided)).collect(),
                guards: reader.guards.clone(),
            };
            reader.add_launch(index, launch);
            Value::None
        });
        None
    }

    /// Beyond the limit, one launch of any shape stands for the rest.
    fn add_launch(&mut self, index: usize, launch: Launch<'t>) {
        let earlier = Vec::from_iter(self.compiles[index].launches.iter().filter(|it| it.kernel == launch.kernel));
        let (count, code) = (earlier.len(), launch.code(self.bytes));
        if count > MOST_LAUNCHES || earlier.iter().any(|it| it.code(self.bytes) == code) {
            return;
        }
        let any = || Launch {
            shape: [(); 3].map(|()| self.unknown(launch.call)),
            arguments: Vec::new(),
            guards: Vec::new(),
            ..launch.clone()
        };
        let launch = if count == MOST_LAUNCHES { any() } else { launch };
        self.compiles[index].launches.push(launch);
    }
}

impl<'t> Compile<'t> {
    pub fn new(call: Node<'t>, text: Result<Rc<Traced>, Node<'t>>, style: LaunchStyle) -> Compile<'t> {
        Compile {
            call,
            text,
            opening: String::new(),
            options: Vec::new(),
            unknown_option: None,
            instantiations: BTreeSet::new(),
            style,
            launches: Vec::new(),
            is_reached: false,
        }
    }
}

/// `load_inline` includes `torch/types.h`. That takes long, so text that does not use PyTorch gets only the standard
/// headers that come with it.
pub fn implicit_headers(text: &Traced) -> String {
    static USES: LazyLock<[(Regex, &[&str]); 4]> = LazyLock::new(|| {
        let uses: [(&str, &[&str]); 4] = [
            (r"\b(torch|at|c10)::|\b(TORCH|AT|C10)_|namespace (torch|at)\b", &["torch/types.h"]),
            ("", &["cstdint", "cfloat", "cuda.h"]),
            ("std::", &["algorithm", "limits", "stdexcept", "type_traits", "vector"]),
            ("half|bfloat16", &["cuda_fp16.h", "cuda_bf16.h"]),
        ];
        uses.map(|(pattern, headers)| (Regex::new(&format!("(?-u){pattern}")).expect("a fixed pattern"), headers))
    });
    let used = USES.iter().filter(|(pattern, _)| text.has(Kind::Included) || pattern.is_match(&text.bytes));
    used.flat_map(|(_, headers)| *headers).map(|header| format!("#include <{header}>\n")).collect()
}
