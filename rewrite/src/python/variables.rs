//! The variables of every scope, with a trail by which a branch's assignments are taken back.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::value::{ScopeId, Value};

pub const MODULE: ScopeId = ScopeId(0);

pub type Variable = (ScopeId, Rc<str>);

pub struct Variables<'t> {
    values: BTreeMap<Variable, Value<'t>>,
    /// Where a name is sought next: the enclosing function, an object's class, or a class's base.
    parents: Vec<Option<ScopeId>>,
    trail: Vec<(Variable, Option<Value<'t>>)>,
}

impl<'t> Variables<'t> {
    pub fn new() -> Variables<'t> {
        Variables { values: BTreeMap::new(), parents: vec![None], trail: Vec::new() }
    }

    pub fn open(&mut self, parent: Option<ScopeId>) -> ScopeId {
        self.parents.push(parent);
        ScopeId(self.parents.len() - 1)
    }

    pub fn parent(&self, scope: ScopeId) -> Option<ScopeId> {
        self.parents[scope.0]
    }

    pub fn own(&self, variable: &Variable) -> Option<Value<'t>> {
        self.values.get(variable).cloned()
    }

    /// The nearest scope that has the name.
    pub fn holder(&self, scope: ScopeId, name: &str) -> Option<Variable> {
        let (scopes, name) = (std::iter::successors(Some(scope), |&it| self.parent(it)), Rc::<str>::from(name));
        scopes.map(|scope| (scope, name.clone())).find(|variable| self.values.contains_key(variable))
    }

    pub fn get(&self, scope: ScopeId, name: &str) -> Option<Value<'t>> {
        self.own(&self.holder(scope, name)?)
    }

    pub fn all_of(&self, scope: ScopeId) -> impl Iterator<Item = (&str, &Value<'t>)> {
        let range = (scope, "".into())..(ScopeId(scope.0 + 1), "".into());
        self.values.range(range).map(|((_, name), value)| (&**name, value))
    }

    pub fn set(&mut self, variable: Variable, value: Value<'t>) {
        let old = self.values.insert(variable.clone(), value);
        self.trail.push((variable, old));
    }

    pub fn mark(&self) -> usize {
        self.trail.len()
    }

    /// Takes back the assignments since the mark, and gives their last values.
    pub fn undo(&mut self, mark: usize) -> BTreeMap<Variable, Value<'t>> {
        let mut changes = BTreeMap::new();
        for (variable, old) in self.trail.drain(mark..).rev() {
            let new = match old {
                Some(old) => self.values.insert(variable.clone(), old),
                None => self.values.remove(&variable),
            };
            changes.entry(variable).or_insert(new.unwrap_or(Value::None));
        }
        changes
    }
}
