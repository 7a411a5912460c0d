//! What is known of a Python value without running the file.

use std::rc::Rc;

use tree_sitter::Node;

use super::traced::Traced;

/// A set of variables: those of the module, of one call, of a class or of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScopeId(pub usize);

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'t> {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Rc<Traced>),
    /// A tuple or a set too.
    List(Rc<[Value<'t>]>),
    Dict(Rc<[(Value<'t>, Value<'t>)]>),
    /// Something imported or built in, by its dotted name.
    Named(Rc<str>),
    Template(Rc<Traced>),
    /// A path, or the file that was opened there.
    Path(Rc<str>),
    Function(Rc<Function<'t>>),
    Class(ScopeId),
    Object(ScopeId),
    /// Compiled source, by its index among the reader's compiles.
    Module(usize),
    Kernel(usize, Rc<str>),
    /// An unknown condition, the value if it holds, and the value if not.
    Choice(Rc<[Value<'t>; 3]>),
    Unknown(Rc<Unknown<'t>>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function<'t> {
    pub node: Node<'t>,
    pub enclosing: ScopeId,
    /// The class in whose body it stands.
    pub class: Option<ScopeId>,
    pub receiver: Option<Value<'t>>,
}

#[derive(Debug)]
pub struct Unknown<'t> {
    /// Equal for values that are sure to be equal.
    pub key: String,
    /// The code to blame.
    pub cause: Node<'t>,
    /// An operator and its operands, if that is how it came about.
    pub formula: Option<(&'t str, Value<'t>, Value<'t>)>,
}

impl PartialEq for Unknown<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<'t> Value<'t> {
    pub fn truth(&self) -> Option<bool> {
        match self {
            Value::None => Some(false),
            Value::Bool(_) | Value::Int(_) | Value::Float(_) => Some(self.float()? != 0.0),
            Value::Text(text) => Some(!text.bytes.is_empty()),
            Value::List(items) => Some(!items.is_empty()),
            Value::Dict(pairs) => Some(!pairs.is_empty()),
            Value::Named(_) | Value::Choice(_) | Value::Unknown(_) => None,
            _ => Some(true),
        }
    }

    pub fn integer(&self) -> Option<i64> {
        match *self {
            Value::Bool(is) => Some(is.into()),
            Value::Int(number) => Some(number),
            _ => None,
        }
    }

    pub fn float(&self) -> Option<f64> {
        if let Value::Float(number) = *self { Some(number) } else { Some(self.integer()? as f64) }
    }

    pub fn string(&self) -> Option<String> {
        match self {
            Value::Text(text) => Some(text.string()),
            Value::Path(path) => Some(path.to_string()),
            _ => None,
        }
    }

    /// What a loop over it meets.
    pub fn items(&self) -> Option<Vec<Value<'t>>> {
        match self {
            Value::List(items) => Some(items.to_vec()),
            Value::Dict(pairs) => Some(pairs.iter().map(|(key, _)| key.clone()).collect()),
            _ => None,
        }
    }

    /// Python's `==`, where that is known.
    pub fn equals(&self, other: &Value<'t>) -> Option<bool> {
        let is_open = |value: &Value| matches!(value, Value::Named(_) | Value::Choice(_) | Value::Unknown(_));
        match (self, other) {
            _ if self == other => Some(true),
            (Value::Named(_), Value::None) => Some(false),
            _ if is_open(self) || is_open(other) => None,
            (Value::Text(a), Value::Text(b)) => Some(a.bytes == b.bytes),
            (Value::List(a), Value::List(b)) if a.len() == b.len() => {
                a.iter().zip(b.iter()).try_fold(true, |all, (a, b)| Some(all && a.equals(b)?))
            }
            _ => Some(self.float().is_some() && self.float() == other.float()),
        }
    }

    /// Tells apart the values that can be part of an unknown's key.
    pub fn key(&self) -> Option<String> {
        match self {
            Value::None => Some("None".to_owned()),
            Value::Named(name) => Some(name.to_string()),
            Value::Unknown(unknown) => Some(unknown.key.clone()),
            Value::Text(text) => Some(format!("{:?}", text.string())),
            _ => self.integer().map(|it| it.to_string()).or_else(|| Some(self.float()?.to_string())),
        }
    }

    /// The first choice or unknown in it that passes the test.
    pub fn find(&self, test: fn(&Value) -> bool) -> Option<&Value<'t>> {
        match self {
            Value::List(items) => items.iter().find_map(|item| item.find(test)),
            Value::Dict(pairs) => pairs.iter().find_map(|(_, value)| value.find(test)),
            _ => Some(self).filter(|value| test(value)),
        }
    }

    /// With each choice that `pick` has an answer for replaced by that.
    pub fn chosen(&self, pick: &dyn Fn(&[Value<'t>; 3]) -> Option<Value<'t>>) -> Value<'t> {
        match self {
            Value::List(items) => Value::List(items.iter().map(|item| item.chosen(pick)).collect()),
            Value::Dict(pairs) => Value::Dict(pairs.iter().map(|(key, it)| (key.clone(), it.chosen(pick))).collect()),
            Value::Choice(choice) => pick(choice).map_or_else(|| self.clone(), |value| value.chosen(pick)),
            _ => self.clone(),
        }
    }

    /// Counts the values in it, and stops once `left` is used up.
    pub fn fits(&self, left: &mut usize) -> bool {
        *left = left.saturating_sub(1);
        *left > 0
            && match self {
                Value::List(items) => items.iter().all(|item| item.fits(left)),
                Value::Choice(choice) => choice[1..].iter().all(|item| item.fits(left)),
                Value::Dict(pairs) => pairs.iter().all(|(key, value)| key.fits(left) && value.fits(left)),
                _ => true,
            }
    }
}

impl From<Traced> for Value<'_> {
    fn from(text: Traced) -> Self {
        Value::Text(text.into())
    }
}

/// The arguments of a call.
#[derive(Clone, Default)]
pub struct Arguments<'t> {
    pub positional: Vec<Value<'t>>,
    pub keywords: Vec<(String, Value<'t>)>,
    /// An unknown `*` or `**` argument, which may supply any of the others.
    pub rest: Option<Value<'t>>,
}

impl<'t> Arguments<'t> {
    pub fn keyword(&self, name: &str) -> Option<Value<'t>> {
        self.keywords.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone())
    }

    pub fn get(&self, position: usize, name: &str) -> Option<Value<'t>> {
        self.positional.get(position).cloned().or_else(|| self.keyword(name))
    }
}
