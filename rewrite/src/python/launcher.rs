//! Writes a launch from Python as C++ host code, so that it is read as any other launch is.

use std::collections::BTreeMap;

use tree_sitter::Node;

use super::value::{Unknown, Value};
use crate::text::ascii_words;

#[derive(Clone)]
pub struct Launch<'t> {
    pub call: Node<'t>,
    pub kernel: String,
    /// The grid, the block and the bytes of dynamic shared memory.
    pub shape: [Value<'t>; 3],
    /// The first of the kernel's arguments, as far as they can be counted.
    pub arguments: Vec<Value<'t>>,
    pub guards: Vec<(Value<'t>, bool)>,
}

/// Stands for the name of the launcher's type in [`Launch::code`].
pub const LAUNCHER: &str = "cufix_launcher";

/// The launcher's parameters: one for each unknown.
struct Parameters<'a> {
    file: &'a [u8],
    /// The name of each unknown by its key, and whether it is an integer.
    names: BTreeMap<String, (String, bool)>,
    declarations: Vec<String>,
}

impl Launch<'_> {
    /// One line. The kernel's parameter types come from its own type, so a launch with too many arguments is dropped.
    pub fn code(&self, file: &[u8]) -> String {
        let mut parameters = Parameters { file, names: BTreeMap::new(), declarations: Vec::new() };
        let [grid, block] = [0, 1].map(|at| parameters.extents(&self.shape[at]));
        // A size that hangs on something else, such as a type's width, is no constraint that the search could keep to.
        let shared =
            parameters.integer(&self.shape[2], false).unwrap_or_else(|| parameters.declare("int", "shared", None));
        let typed =
            self.arguments.iter().enumerate().map(|(at, value)| parameters.argument(value, &format!("cufix_{at}")));
        let arguments: String = typed.map(|argument| argument + ", ").collect();
        let guards = self.guards.iter().filter_map(|(condition, holds)| parameters.condition(condition, *holds));
        let guards: String = guards.map(|guard| format!("if ({guard}) ")).collect();
        let each = |spell: fn(usize) -> String| String::from_iter((0..self.arguments.len()).map(spell));
        let (classes, types) = (each(|at| format!("class cufix_{at}, ")), each(|at| format!("cufix_{at}, ")));
        let (kernel, declarations) = (&self.kernel, parameters.declarations.concat());
        format!(
            "template <class> struct {LAUNCHER} {{}}; \
             template <{classes}class... cufix_rest> struct {LAUNCHER}<void({types}cufix_rest...)> {{ \
             static void run({declarations}cufix_rest... rest) {{ \
             {guards}{kernel}<<<dim3({grid}), dim3({block}), {shared}>>>({arguments}rest...); }} }}; \
             template struct {LAUNCHER}<decltype({kernel})>;\n"
        )
    }
}

impl Parameters<'_> {
    fn declare(&mut self, ty: &str, stem: &str, key: Option<&str>) -> String {
        let name = format!("{stem}_{}", self.declarations.len());
        self.declarations.push(format!("{ty} {name}, "));
        self.names.extend(key.map(|key| (key.to_owned(), (name.clone(), ty == "int"))));
        name
    }

    fn declare_unknown(&mut self, ty: &str, unknown: &Unknown) -> String {
        let words = ascii_words(&String::from_utf8_lossy(&self.file[unknown.cause.byte_range()]));
        let stem = words.into_iter().skip_while(|word| word.starts_with(|it: char| it.is_ascii_digit())).take(2);
        self.declare(ty, &Vec::from_iter(stem).join("_"), Some(&unknown.key))
    }

    fn extents(&mut self, shape: &Value) -> String {
        let axes = match shape {
            Value::List(axes) if axes.len() <= 3 => axes.to_vec(),
            Value::Int(_) => vec![shape.clone()],
            _ => vec![Value::None; 3],
        };
        let each =
            axes.iter().map(|axis| self.integer(axis, true).unwrap_or_else(|| self.declare("int", "extent", None)));
        Vec::from_iter(each).join(", ")
    }

    fn argument(&mut self, value: &Value, ty: &str) -> String {
        let known = match value {
            Value::None => Some("0".to_owned()),
            Value::Float(number) if number.is_finite() => Some(format!("{number:?}")),
            Value::Unknown(unknown) if self.names.contains_key(&unknown.key) => {
                Some(self.names[&unknown.key].0.clone())
            }
            _ => self.integer(value, false),
        };
        match (known, value) {
            (Some(code), _) => format!("({ty})({code})"),
            (None, Value::Unknown(unknown)) => self.declare_unknown(ty, unknown),
            (None, _) => self.declare(ty, "argument", None),
        }
    }

    /// `may_declare` says whether an unknown that is new becomes a parameter.
    fn integer(&mut self, value: &Value, may_declare: bool) -> Option<String> {
        let unknown = match value {
            Value::Float(number) if number.fract() == 0.0 => return Some((*number as i64).to_string()),
            Value::Unknown(unknown) => unknown,
            Value::Named(name) if may_declare && !self.names.contains_key(&**name) => {
                return Some(self.declare("int", "imported", Some(name)));
            }
            Value::Named(name) => return self.names.get(&**name).map(|(name, _)| name.clone()),
            _ => return value.integer().map(|number| number.to_string()),
        };
        if let Some((name, is_integer)) = self.names.get(&unknown.key) {
            return is_integer.then(|| name.clone());
        }
        let spelt = unknown.formula.as_ref().and_then(|(operator, left, right)| {
            // `-(-a // b)` rounds up, which C's division of a negative number does not.
            if let Some(("//", dividend, divisor)) = negated(value).and_then(formula)
                && let Some(dividend) = negated(dividend)
            {
                let (a, b) = (self.integer(dividend, may_declare)?, self.integer(divisor, may_declare)?);
                return Some(format!("(({a} + {b} - 1) / {b})"));
            }
            if let ("**", Value::Int(2)) = (*operator, left) {
                return Some(format!("(1 << {})", self.integer(right, may_declare)?));
            }
            let is_spelt = ["+", "-", "*", "//", "%", "<<", ">>", "&", "|", "min", "max"].contains(operator);
            (is_spelt && (!["//", "%"].contains(operator) || negated(left).is_none())).then_some(())?;
            let (a, b) = (self.integer(left, may_declare)?, self.integer(right, may_declare)?);
            Some(match *operator {
                "min" => format!("({a} < {b} ? {a} : {b})"),
                "max" => format!("({a} > {b} ? {a} : {b})"),
                _ => format!("({a} {} {b})", operator.replace("//", "/")),
            })
        });
        spelt.or_else(|| may_declare.then(|| self.declare_unknown("int", unknown)))
    }

    /// What follows for the launcher's parameters if the condition has this truth value.
    fn condition(&mut self, condition: &Value, holds: bool) -> Option<String> {
        let sign = if holds { "" } else { "!" };
        match formula(condition) {
            Some(("not", inner, _)) => self.condition(inner, !holds),
            Some((operator @ ("and" | "or"), left, right)) => {
                let parts = [left, right].map(|part| self.condition(part, holds));
                let joint = match (operator == "and") == holds {
                    true => Vec::from_iter(parts.into_iter().flatten()).join(" && "),
                    false => parts.into_iter().collect::<Option<Vec<_>>>()?.join(" || "),
                };
                (!joint.is_empty()).then(|| format!("({joint})"))
            }
            Some((operator @ ("==" | "<" | "<=" | ">" | ">="), left, right)) => {
                Some(format!("{sign}({} {operator} {})", self.operand(left, false)?, self.operand(right, false)?))
            }
            _ => Some(format!("{sign}{}", self.integer(condition, false)?)),
        }
    }

    /// Unlike [`Parameters::integer`] it takes arguments of any type. `is_whole` is for an operator that needs integers.
    fn operand(&mut self, value: &Value, is_whole: bool) -> Option<String> {
        match (value.key().and_then(|key| self.names.get(&key)), formula(value)) {
            (Some((name, true)), _) => Some(name.clone()),
            (Some((name, false)), _) if is_whole => Some(format!("(long long){name}")),
            (Some((name, false)), _) => Some(name.clone()),
            (_, Some((operator @ ("+" | "-" | "*" | "%" | "&"), left, right))) => {
                let is_whole = matches!(operator, "%" | "&");
                Some(format!("({} {operator} {})", self.operand(left, is_whole)?, self.operand(right, is_whole)?))
            }
            _ => self.integer(value, false),
        }
    }
}

fn formula<'a, 't>(value: &'a Value<'t>) -> Option<(&'t str, &'a Value<'t>, &'a Value<'t>)> {
    let Value::Unknown(unknown) = value else { return None };
    unknown.formula.as_ref().map(|(operator, left, right)| (*operator, left, right))
}

fn negated<'a, 't>(value: &'a Value<'t>) -> Option<&'a Value<'t>> {
    formula(value).filter(|&(operator, left, _)| operator == "-" && *left == Value::Int(0)).map(|(.., right)| right)
}
