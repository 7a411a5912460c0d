//! The unknowns of a slice, and what each stands for.

use std::rc::Rc;

use cufix_ir::{Expr, Ty, Var, VarId, VarKind};

use super::escape::Uses;
use super::program::Callee;
use super::slicer::{At, Slicer, word};
use crate::names;

/// What an unknown stands for.
#[derive(Clone, PartialEq)]
pub enum Origin {
    Number,
    /// An address that may be null, and may point anywhere.
    Pointer(Whence),
    /// The address of a local variable, a global one, or a function.
    Symbol(At),
    Allocation {
        bytes: Option<Expr>,
        /// `None` for one from before the outermost function was called.
        call: Option<At>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Whence {
    /// Of the outermost function.
    Parameter,
    /// Made by code out of sight.
    Outside,
    /// Made by code in sight that could not be followed, so perhaps a copy of another.
    Lost,
}

pub struct Unknown {
    pub var: Var,
    pub origin: Origin,
    /// The callers of the outermost function could tell more about it.
    pub is_input: bool,
    /// It comes from out of sight, so nothing in sight ties it to another unknown.
    pub is_given: bool,
    /// It is the same in every round of every loop.
    pub is_invariant: bool,
}

impl Slicer<'_> {
    pub fn declare(&mut self, name: &str, ty: Ty, kind: VarKind, origin: Origin) -> Expr {
        let var = Var { name: name.to_owned(), ty: word(ty), kind, hint: None };
        let is_invariant = match origin {
            Origin::Symbol(_) => true,
            Origin::Allocation { call, .. } => call.is_none_or(|call| !self.repeats(call)),
            Origin::Number | Origin::Pointer(_) => false,
        };
        self.unknowns.push(Unknown { var, origin, is_input: false, is_given: false, is_invariant });
        Expr::Var(VarId(self.unknowns.len() as u32 - 1))
    }

    pub fn fresh(&mut self, name: &str, ty: Ty) -> Expr {
        // LLVM numbers its copies of a name after a dot.
        let name = name.split('.').next().unwrap_or_default();
        match ty {
            Ty::Ptr => self.declare(name, ty, VarKind::Free, Origin::Pointer(Whence::Lost)),
            Ty::BOOL => self.declare(name, ty, VarKind::Choice(2), Origin::Number),
            _ => self.declare(name, ty, VarKind::Free, Origin::Number),
        }
    }

    /// An unknown that code out of sight makes.
    pub fn given(&mut self, name: &str, ty: Ty) -> Expr {
        let unknown = self.fresh(name, ty);
        self.newest().is_given = true;
        if ty == Ty::Ptr {
            self.newest().origin = Origin::Pointer(Whence::Outside);
        }
        unknown
    }

    /// The unknown that was declared last.
    pub fn newest(&mut self) -> &mut Unknown {
        self.unknowns.last_mut().expect("one was just declared")
    }

    pub fn origin(&self, var: VarId) -> &Origin {
        &self.unknowns[var.index()].origin
    }

    pub fn is_input(&self, expr: &Expr) -> bool {
        expr.vars().iter().any(|var| self.unknowns[var.index()].is_input)
    }

    pub fn is_invariant(&self, expr: &Expr) -> bool {
        expr.vars().iter().all(|var| self.unknowns[var.index()].is_invariant)
    }

    /// Whether an object was made after the outermost function was called.
    pub fn is_young(&self, object: VarId) -> bool {
        match *self.origin(object) {
            Origin::Symbol((_, variable)) => variable.is_instruction(),
            Origin::Allocation { call, .. } => call.is_some(),
            Origin::Number | Origin::Pointer(_) => false,
        }
    }

    /// `None` for an object that was made out of sight.
    pub fn uses_of(&self, object: VarId) -> Option<Rc<Uses>> {
        match *self.origin(object) {
            Origin::Symbol((_, variable)) => Some(self.program.uses(variable)),
            Origin::Allocation { call: Some((_, call)), .. } if self.program.callee(call) == Callee::Allocator => {
                Some(self.program.uses(call))
            }
            _ => None,
        }
    }

    pub(super) fn symbol(&mut self, at: At) -> Expr {
        if !self.symbols.contains_key(&at) {
            let address = self.declare(&names::variable(&at.1.name()), Ty::Ptr, VarKind::Free, Origin::Symbol(at));
            self.symbols.insert(at, address);
        }
        self.symbols[&at].clone()
    }

    /// The address of the buffer that a call allocates.
    pub(super) fn allocation(&mut self, call: At, name: &str, bytes: Option<Expr>) -> Expr {
        if !self.symbols.contains_key(&call) {
            let address = self.declare(name, Ty::Ptr, VarKind::Free, Origin::Allocation { bytes, call: Some(call) });
            self.symbols.insert(call, address);
        }
        self.symbols[&call].clone()
    }

    /// The address of a buffer from before the outermost function was called.
    pub(super) fn earlier_allocation(&mut self, name: &str) -> Expr {
        self.declare(name, Ty::Ptr, VarKind::Free, Origin::Allocation { bytes: None, call: None })
    }
}
