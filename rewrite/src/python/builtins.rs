//! The functions and methods of Python's library by which source and launch shapes are commonly worked out.

use tree_sitter::Node;

use super::formats;
use super::operators::{joined_path, with_pairs};
use super::reader::Reader;
use super::traced::{Kind, Traced};
use super::value::{Arguments, Value};
use super::variables::MODULE;

/// NumPy's and ctypes' scalars.
const INTEGERS: [&str; 14] = [
    "int", "int8", "int16", "int32", "int64", "intc", "intp", "uint8", "uint16", "uint32", "uint64", "uintp", "c_int",
    "c_uint",
];
const FLOATS: [&str; 6] = ["float", "float16", "float32", "float64", "double", "c_float"];
const LONGEST_RANGE: i64 = 64;

impl<'t> Reader<'t> {
    pub fn builtin(&mut self, name: &str, arguments: &Arguments<'t>, node: Node<'t>) -> Option<Value<'t>> {
        let last = name.rsplit('.').next()?;
        match (last, &arguments.positional[..]) {
            ("locals" | "vars" | "globals", []) if name == last => {
                let scope = if last == "globals" { MODULE } else { self.frame().scope };
                Some(Value::Dict(
                    self.variables.all_of(scope).map(|(name, it)| (self.computed(name, node), it.clone())).collect(),
                ))
            }
            ("dict", [] | [Value::Dict(_)]) if name == last && arguments.rest.is_none() => {
                Some(self.updated(&[], arguments, node))
            }
            _ if arguments.rest.is_some() || arguments.positional.len() > 3 => None,
            _ => {
                let own = Arguments { positional: arguments.positional.clone(), ..Arguments::default() };
                let is_plain = arguments.keywords.is_empty() || matches!(last, "open" | "Template");
                let mut apply = |it: &mut Self, own: &Arguments<'t>| {
                    Some(it.function((name, last), &own.positional, node).unwrap_or_else(|| it.unknown(node)))
                };
                is_plain.then(|| self.for_each_argument(&own, node, &mut apply))
            }
        }
    }

    fn function(&mut self, (name, last): (&str, &str), arguments: &[Value<'t>], node: Node<'t>) -> Option<Value<'t>> {
        let is_path = name.starts_with("os.path.");
        Some(match (last, arguments) {
            (_, [value]) if INTEGERS.contains(&last) => self.rounded(value, f64::trunc, node)?,
            (_, [value]) if FLOATS.contains(&last) => value.float().map_or(value.clone(), Value::Float),
            ("floor", [value]) => self.rounded(value, f64::floor, node)?,
            ("ceil", [value]) => self.rounded(value, f64::ceil, node)?,
            ("log2", [value]) => Value::Float(value.float()?.log2()),
            ("sqrt", [value]) => Value::Float(value.float()?.sqrt()),
            ("min" | "max", [a, b]) if name == last => match a.float().zip(b.float()) {
                Some((x, y)) => {
                    if (x <= y) == (last == "min") {
                        a.clone()
                    } else {
                        b.clone()
                    }
                }
                None => self.formula(if last == "min" { "min" } else { "max" }, a, b, node),
            },
            ("len", [Value::Unknown(_)]) => self.formula("len", &arguments[0], &Value::None, node),
            ("len", [value]) => Value::Int(value.items()?.len() as i64),
            ("list" | "tuple", [value]) => Value::List(value.items()?.into()),
            ("range", _) => range(arguments)?,
            ("enumerate", [value]) => Value::List(
                (0..).zip(value.items()?).map(|(at, it)| Value::List([Value::Int(at), it].into())).collect(),
            ),
            ("zip", [a, b]) => {
                Value::List(a.items()?.into_iter().zip(b.items()?).map(|(a, b)| Value::List([a, b].into())).collect())
            }
            ("str", [text @ Value::Text(_)]) => text.clone(),
            // Indentation means nothing to a compiler.
            ("dedent" | "cleandoc", [text @ (Value::Text(_) | Value::Unknown(_))]) => text.clone(),
            ("str", [value]) => formats::shown(value, "", node.byte_range())
                .map_or_else(|| self.unknown_from(arguments, node), Into::into),
            ("Template", [Value::Text(text)]) => Value::Template(text.clone()),
            ("Path" | "open", [path, ..]) => Value::Path(path.string()?.into()),
            ("join", _) if is_path => self.computed(
                arguments.iter().try_fold(String::new(), |all, it| Some(joined_path(&all, &it.string()?)))?,
                node,
            ),
            ("dirname", [path]) if is_path => self.computed(parent(&path.string()?), node),
            ("abspath" | "realpath" | "normpath", [path]) if is_path => path.clone(),
            _ => return None,
        })
    }

    /// Of an unknown number only a quotient is taken to need rounding.
    fn rounded(&mut self, value: &Value<'t>, round: fn(f64) -> f64, node: Node<'t>) -> Option<Value<'t>> {
        let Value::Unknown(unknown) = value else {
            return Some(Value::Int(value.integer().or_else(|| Some(round(value.float()?) as i64))?));
        };
        let Some(("/", dividend, divisor)) = &unknown.formula else { return Some(value.clone()) };
        let mut dividend = dividend.clone();
        if round(0.5) > 0.0 {
            let slack = self.apply("-", divisor, &Value::Int(1), node);
            dividend = self.apply("+", &dividend, &slack, node);
        }
        Some(self.apply("//", &dividend, divisor, node))
    }

    pub fn text_method(
        &mut self,
        owner: &Value<'t>,
        name: &str,
        arguments: &Arguments<'t>,
        node: Node<'t>,
    ) -> Option<Value<'t>> {
        let filled = match (owner, name, &arguments.positional[..]) {
            (Value::Text(text), "format", _) => formats::braces(text, arguments, |value, name| match value {
                Value::Object(scope) | Value::Class(scope) => self.variables.get(scope, name),
                other => Some(other).filter(|it| matches!(it, Value::Unknown(_))),
            }),
            (Value::Template(text), "substitute" | "safe_substitute" | "render", _) => {
                formats::template(text, name, arguments)
            }
            (Value::Text(text), "replace", [old, new]) => formats::replace(text, &old.string()?, new),
            (Value::Text(text), "strip" | "lstrip" | "rstrip", []) => {
                let start = if name == "rstrip" { 0 } else { text.bytes.len() - text.bytes.trim_ascii_start().len() };
                let end = if name == "lstrip" { text.bytes.len() } else { text.bytes.trim_ascii_end().len() };
                Ok(text.slice(start..end.max(start)))
            }
            (Value::Text(text), "upper", []) => return Some(self.computed(text.bytes.to_ascii_uppercase(), node)),
            (Value::Text(text), "lower", []) => return Some(self.computed(text.bytes.to_ascii_lowercase(), node)),
            (Value::Text(text), "split", []) => {
                return Some(Value::List(text.string().split_whitespace().map(|it| self.computed(it, node)).collect()));
            }
            (Value::Text(glue), "join", [items]) => {
                let items = items.items()?;
                let texts =
                    items.iter().map(|item| if let Value::Text(text) = item { Some([&**glue, text]) } else { None });
                return self.joined(texts.collect::<Option<Vec<_>>>()?.into_iter().flatten().skip(1));
            }
            (Value::Text(_), "encode" | "decode", _)
            | (Value::Path(_), "resolve" | "absolute" | "open" | "as_posix", _) => {
                return Some(owner.clone());
            }
            (Value::Path(path), "with_name", [name]) => {
                return Some(Value::Path(joined_path(&parent(path), &name.string()?).into()));
            }
            (Value::Path(_), "readlines", []) => {
                return Some(Value::List([self.text_method(owner, "read", arguments, node)?].into()));
            }
            (Value::Path(path), "read" | "read_text", []) if !path.contains(['"', '\n']) => {
                Ok(Traced::new(format!("\n#include \"{path}\"\n"), node.byte_range(), Kind::Included))
            }
            _ => return None,
        };
        Some(self.filled(filled, node))
    }

    /// A method that is not known may change the list or the dict in any way.
    pub fn container_method(
        &mut self,
        (container, owner): (&Value<'t>, Node<'t>),
        name: &str,
        arguments: &Arguments<'t>,
        node: Node<'t>,
    ) -> Option<Value<'t>> {
        let pair = |(key, value): &(Value<'t>, Value<'t>)| Value::List([key.clone(), value.clone()].into());
        let changed = match (container, name, &arguments.positional[..]) {
            (_, "copy", _) => return Some(container.clone()),
            (_, "index" | "count", _) => return None,
            (Value::Dict(_), "keys", _) => return Some(Value::List(container.items()?.into())),
            (Value::Dict(pairs), "values", _) => {
                return Some(Value::List(pairs.iter().map(|it| it.1.clone()).collect()));
            }
            (Value::Dict(pairs), "items", _) => return Some(Value::List(pairs.iter().map(pair).collect())),
            (Value::Dict(pairs), "get", [key, default @ ..]) => {
                let default = Some(default.first().cloned().unwrap_or(Value::None));
                let mut look_up = |it: &mut Self, key: &[Value<'t>]| {
                    it.entry(pairs, &key[0], default.clone(), node).unwrap_or_else(|| it.unknown_from(key, node))
                };
                return Some(self.for_each_choice(std::slice::from_ref(key), node, &mut look_up));
            }
            (Value::Dict(pairs), "update", [] | [Value::Dict(_)]) if arguments.rest.is_none() => {
                self.updated(pairs, arguments, node)
            }
            (Value::List(items), "append", [item]) => Value::List(items.iter().chain([item]).cloned().collect()),
            (Value::List(items), "extend", [Value::List(more)]) => Value::List([&items[..], more].concat().into()),
            _ => self.unknown(node),
        };
        self.change(owner, changed);
        None
    }

    fn updated(&self, old: &[(Value<'t>, Value<'t>)], arguments: &Arguments<'t>, node: Node<'t>) -> Value<'t> {
        let listed =
            arguments.positional.iter().flat_map(|it| if let Value::Dict(pairs) = it { &pairs[..] } else { &[] });
        let named = arguments.keywords.iter().map(|(name, value)| (self.computed(name, node), value.clone()));
        with_pairs(old, listed.cloned().chain(named))
    }
}

pub fn parent(path: &str) -> String {
    std::path::Path::new(path).parent().unwrap_or("".as_ref()).to_string_lossy().into_owned()
}

fn range<'t>(arguments: &[Value]) -> Option<Value<'t>> {
    let (start, end, step) = match arguments.iter().map(Value::integer).collect::<Option<Vec<_>>>()?[..] {
        [end] => (0, end, 1),
        [start, end] => (start, end, 1),
        [start, end, step @ (1..)] => (start, end, step),
        _ => return None,
    };
    (end.checked_sub(start)? / step <= LONGEST_RANGE)
        .then(|| Value::List((start..end).step_by(step as usize).map(Value::Int).collect()))
}
