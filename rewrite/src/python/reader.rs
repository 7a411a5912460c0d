//! The state of the interpreter, and its limits.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tree_sitter::Node;

use super::launcher::Launch;
use super::traced::{Kind, Traced};
use super::value::{Function, ScopeId, Unknown, Value};
use super::variables::{MODULE, Variable, Variables};

/// Nodes visited, with a hundred bytes of text counting as one.
const MOST_STEPS: usize = 500_000;
const MOST_DEPTH: usize = 120;
const MOST_PARTS: usize = 2_000;
const LONGEST_KEY: usize = 400;

/// How a statement ends.
pub enum Flow<'t> {
    /// It goes on to the next. An expression has this value.
    Next(Value<'t>),
    Return(Value<'t>),
    Break,
    Continue,
    Raise,
}

/// An unknown condition, and whether it holds.
pub type Guard<'t> = (Value<'t>, bool);

/// A function or the body of a class, while it runs.
pub struct Frame<'t> {
    pub node: Node<'t>,
    pub scope: ScopeId,
    /// The scope that the functions defined here can see. It differs from `scope` in a class.
    pub visible: ScopeId,
    /// The variables that `global` and `nonlocal` name.
    pub outer: BTreeMap<String, Variable>,
    /// How many guards held on entry.
    pub guards: usize,
    /// The values returned on some paths only, each with the guards of its path.
    pub returned: Vec<(Vec<Guard<'t>>, Value<'t>)>,
}

impl<'t> Frame<'t> {
    pub fn new(node: Node<'t>, scope: ScopeId, guards: usize) -> Frame<'t> {
        Frame { node, scope, visible: scope, outer: BTreeMap::new(), guards, returned: Vec::new() }
    }
}

/// One text that a library is given, with its flags.
pub struct Compile<'t> {
    pub call: Node<'t>,
    /// The error is the code that could not be worked out.
    pub text: Result<Rc<Traced>, Node<'t>>,
    /// What the library puts ahead of the text.
    pub opening: String,
    pub options: Vec<String>,
    pub unknown_option: Option<Node<'t>>,
    pub instantiations: BTreeSet<String>,
    pub style: LaunchStyle,
    pub launches: Vec<Launch<'t>>,
    /// False while only a trial run of a loop has met it.
    pub is_reached: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LaunchStyle {
    CuPy,
    PyCuda,
    /// The launches are in the source itself, or of a kind that `<<<>>>` cannot stand for.
    Unread,
}

pub struct Reader<'t> {
    pub bytes: &'t [u8],
    /// The value of `__file__`.
    pub file: &'t str,
    pub variables: Variables<'t>,
    pub frames: Vec<Frame<'t>>,
    pub guards: Vec<Guard<'t>>,
    /// A loop's body is being run only to learn what it assigns.
    pub is_trial: bool,
    /// The choices that the current operation has split on.
    pub splits: usize,
    pub compiles: Vec<Compile<'t>>,
    /// The latest definition of each function, by its place.
    pub functions: BTreeMap<usize, Rc<Function<'t>>>,
    /// The ids of the calls and functions that were run.
    pub reached: BTreeSet<usize>,
    /// The latest object of each class.
    pub objects: BTreeMap<ScopeId, ScopeId>,
    /// The texts that were assigned or passed on.
    pub texts: Vec<(Node<'t>, Rc<Traced>)>,
    steps: usize,
    depth: usize,
    unknowns: Cell<usize>,
}

impl<'t> Reader<'t> {
    pub fn new(bytes: &'t [u8], file: &'t str, root: Node<'t>) -> Reader<'t> {
        Reader {
            bytes,
            file,
            variables: Variables::new(),
            frames: vec![Frame::new(root, MODULE, 0)],
            guards: Vec::new(),
            is_trial: false,
            splits: 0,
            compiles: Vec::new(),
            functions: BTreeMap::new(),
            reached: BTreeSet::new(),
            objects: BTreeMap::new(),
            texts: Vec::new(),
            steps: 0,
            depth: 0,
            unknowns: Cell::new(0),
        }
    }

    pub fn code(&self, node: Node) -> &'t str {
        str::from_utf8(&self.bytes[node.byte_range()]).unwrap_or_default()
    }

    pub fn frame(&mut self) -> &mut Frame<'t> {
        self.frames.last_mut().expect("the module's frame stays")
    }

    /// Counts work, and tells whether any more is allowed.
    pub fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_add(steps);
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.steps > MOST_STEPS
    }

    /// `None` beyond the limits.
    pub fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.spend(1) && self.depth < MOST_DEPTH).then(|| {
            self.depth += 1;
            let result = work(self);
            self.depth -= 1;
            result
        })
    }

    /// The value, unless it has grown too large to go on with.
    pub fn bounded(&mut self, value: Value<'t>, node: Node<'t>) -> Value<'t> {
        let mut left = MOST_PARTS;
        let fits = value.fits(&mut left);
        if self.spend((MOST_PARTS - left) / 20) && fits { value } else { self.unknown(node) }
    }

    pub fn unknown(&self, cause: Node<'t>) -> Value<'t> {
        self.unknowns.set(self.unknowns.get() + 1);
        Value::Unknown(Unknown { key: format!("#{}", self.unknowns.get()), cause, formula: None }.into())
    }

    /// The result of an operation on values that are not all known. The first of those gets the blame.
    pub fn unknown_from(&self, operands: &[Value<'t>], node: Node<'t>) -> Value<'t> {
        self.unknown(cause(operands).unwrap_or(node))
    }

    /// As [`Reader::unknown_from`], but equal operands give an equal result.
    pub fn formula(&self, operator: &'t str, left: &Value<'t>, right: &Value<'t>, node: Node<'t>) -> Value<'t> {
        let operands = [left.clone(), right.clone()];
        let key = left.key().zip(right.key()).map(|(left, right)| format!("({left} {operator} {right})"));
        let Some(key) = key.filter(|key| key.len() <= LONGEST_KEY) else { return self.unknown_from(&operands, node) };
        let cause = if matches!(operator, "." | "[" | "len") { node } else { cause(&operands).unwrap_or(node) };
        Value::Unknown(Unknown { key, cause, formula: Some((operator, left.clone(), right.clone())) }.into())
    }

    /// Text that is worked out, and stands nowhere in the file.
    pub fn computed(&self, text: impl AsRef<[u8]>, node: Node) -> Value<'t> {
        Traced::new(text, node.byte_range(), Kind::Filled).into()
    }
}

/// The code behind the first unknown in these values.
pub fn cause<'t>(values: &[Value<'t>]) -> Option<Node<'t>> {
    match values.iter().find_map(|value| value.find(|it| matches!(it, Value::Unknown(_))))? {
        Value::Unknown(unknown) => Some(unknown.cause),
        _ => None,
    }
}
