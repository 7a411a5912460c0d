//! The bytes that a load of host memory reads, and the writes that can reach them.

use std::rc::Rc;

use cufix_ir::{Expr, Ty, VarId};

use super::escape::Uses;
use super::frames::At;
use crate::llvm::{Kind, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A store or a call that writes at a known distance from the cell.
    Write(At),
    /// One that may write the cell.
    Clobber(At),
    /// What was there when the outermost function was called.
    Entry,
    Uninitialised,
}

/// The bytes that are loaded.
#[derive(Clone)]
pub struct Cell {
    pub address: Expr,
    pub ty: Ty,
    pub object: VarId,
    /// The variable that holds them, if it is known.
    pub variable: Option<At>,
    /// `None` for an object that was made out of sight.
    pub uses: Option<Rc<Uses>>,
}

impl Source {
    pub fn at(&self) -> Option<At> {
        match *self {
            Source::Write(at) | Source::Clobber(at) => Some(at),
            Source::Entry | Source::Uninitialised => None,
        }
    }
}

impl Cell {
    pub fn global(&self) -> Option<Value> {
        self.variable.map(|(_, variable)| variable).filter(|variable| variable.is_global())
    }

    /// Whether code out of sight may have a pointer to it.
    pub fn is_shared(&self) -> bool {
        self.uses.as_ref().is_none_or(|uses| uses.is_lost || uses.is_kept || uses.is_named_outside)
    }

    /// A `__managed__` variable has no value of its own in the host's module.
    pub fn is_managed(&self) -> bool {
        self.global().and_then(Value::initializer).is_some_and(|value| value.kind() == Kind::LLVMUndefValueValueKind)
    }
}
