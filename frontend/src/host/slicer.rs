//! The state of one backward slice of the host code.
//!
//! Values are evaluated on demand, as expressions over unknowns. Registers, memory, branches, loops and tensors each
//! have a file of methods on [`Slicer`], and these call each other as the program's own data flow does. An unknown
//! stands for the latest value of one instruction in one call. Whatever cannot be followed becomes a new unknown, so
//! giving up is always sound.
//!
//! An optimistic slicer trusts code out of sight to change only what it is handed or can name, and a conservative one
//! does not. See [`Slicer::assumes_worst`].

use std::rc::Rc;

use cufix_ir::{Expr, Ty, Var, VarId, VarKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cell::{Cell, Source};
use super::escape::Uses;
use super::frames::{At, Frame, FrameId};
use super::program::{Callee, Program};
use super::summaries::Summaries;
use super::torch_calls::{Shape, TensorCall};
use super::unknowns::{Class, PointerSource, Unknown};
use crate::llvm::Value;
use crate::names;

pub const MAX_SIZE: usize = 400;
pub const MAX_NESTING: usize = 120;
const MAX_CALLS: usize = 14;
const BUDGET: usize = 200_000;

/// An address, the number of bits, and the writes that are seen.
type Load = (Expr, u32, Vec<Source>);

pub struct Slicer<'p> {
    pub program: &'p Program,
    pub summaries: &'p Summaries<'p>,
    pub unknowns: Vec<Unknown>,
    /// Conditions that hold by the way an unknown came to be, each with its instruction.
    pub axioms: Vec<(Expr, Value)>,
    /// Conditions that hold where a value is computed, which need not be at the launch.
    pub likely: Vec<Expr>,
    pub is_conservative: bool,
    /// `assumes_worst` was asked, so a conservative slicer may find something else.
    pub was_optimistic: bool,
    /// Whether loads take the costlier ways of [`super::unrolling`].
    pub(super) looks_closely: bool,
    frames: Vec<Frame>,
    children: FxHashMap<At, FrameId>,
    /// `None` while a value is being worked out.
    pub(super) values: FxHashMap<At, Option<Expr>>,
    pub(super) symbols: FxHashMap<At, Expr>,
    pub(super) contents: FxHashMap<Load, Expr>,
    /// The loads that may see a write from an earlier iteration, and what each gave.
    pub(super) stale_loads: FxHashMap<Load, Vec<(At, Expr)>>,
    pub(super) events: FxHashMap<At, Expr>,
    /// By the head of the loop, as are `rotations`.
    pub(super) iterations: Vec<(At, Expr)>,
    pub(super) rotations: FxHashMap<At, Expr>,
    /// The addresses of tensors.
    pub(super) tensors: FxHashSet<Expr>,
    /// By tensor, question and dimension.
    pub(super) tensor_facts: FxHashMap<(Expr, TensorCall, i64), Expr>,
    pub(super) shapes: FxHashMap<Expr, Shape>,
    pub(super) nesting: usize,
    /// How many more instructions may be looked at in search of stores.
    pub(super) budget: usize,
}

/// The type in which a value is held.
pub fn word(ty: Ty) -> Ty {
    if ty == Ty::Ptr { Ty::I64 } else { ty }
}

impl<'p> Slicer<'p> {
    pub const ROOT: FrameId = FrameId(0);

    pub fn new(summaries: &'p Summaries, root: Value, is_conservative: bool) -> Slicer<'p> {
        let (unknowns, axioms, likely, children, values, symbols, contents, stale_loads) = Default::default();
        let (events, iterations, rotations, tensors, tensor_facts, shapes) = Default::default();
        Slicer {
            program: summaries.program,
            summaries,
            unknowns,
            axioms,
            likely,
            is_conservative,
            was_optimistic: false,
            looks_closely: false,
            frames: vec![Frame { function: root, caller: None }],
            children,
            values,
            symbols,
            contents,
            stale_loads,
            events,
            iterations,
            rotations,
            tensors,
            tensor_facts,
            shapes,
            nesting: 0,
            budget: BUDGET,
        }
    }

    /// Whether to allow for something that code out of sight could do, although nothing suggests that it does.
    pub fn assumes_worst(&mut self) -> bool {
        self.was_optimistic = true;
        self.is_conservative
    }

    /// The same for a write to this cell. Torch's inline code is full of calls through pointers, none of which
    /// assigns to the caller's tensors.
    pub fn assumes_worst_of(&mut self, cell: &Cell) -> bool {
        !self.tensors.contains(&cell.address) && self.assumes_worst()
    }

    /// Reads what only the search relies on, so code out of sight is trusted.
    pub(super) fn closely<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let before = (self.is_conservative, self.was_optimistic, self.budget);
        // What is cached on that trust must not reach the other facts.
        let caches = (self.values.clone(), self.contents.clone(), self.stale_loads.clone());
        (self.is_conservative, self.looks_closely, self.budget) = (false, true, BUDGET);
        let found = read(self);
        (self.is_conservative, self.was_optimistic, self.budget) = before;
        (self.values, self.contents, self.stale_loads) = caches;
        self.looks_closely = false;
        found
    }

    pub(super) fn renew_budget(&mut self) {
        self.budget = BUDGET;
    }

    pub fn frame(&self, id: FrameId) -> Frame {
        self.frames[id.0]
    }

    /// The calls that lead to a frame, innermost first, each with the function that it starts.
    pub fn stack(&self, id: FrameId) -> Vec<(At, Value)> {
        let frames = std::iter::successors(Some(self.frame(id)), |frame| Some(self.frame(frame.caller?.0)));
        frames.filter_map(|frame| Some((frame.caller?, frame.function))).collect()
    }

    /// The frame of a call of `function`, unless that is recursive or too deep.
    pub fn enter(&mut self, call: At, function: Value) -> Option<FrameId> {
        let frame = Frame { function, caller: Some(call) };
        if let Some(&known) = self.children.get(&call).filter(|&&known| self.frame(known) == frame) {
            return Some(known);
        }
        let stack = std::iter::successors(Some(call.0), |&id| Some(self.frame(id).caller?.0));
        if function.is_declaration()
            || stack.enumerate().any(|(n, id)| n > MAX_CALLS || self.frame(id).function == function)
        {
            return None;
        }
        self.frames.push(frame);
        self.children.insert(call, FrameId(self.frames.len() - 1));
        Some(FrameId(self.frames.len() - 1))
    }

    pub fn declare(&mut self, name: &str, ty: Ty, kind: VarKind, class: Class) -> Expr {
        let var = Var { name: name.to_owned(), ty: word(ty), kind, hint: None };
        let is_invariant = match class {
            Class::Symbol(_) => true,
            Class::Allocation { call, .. } => call.is_none_or(|call| !self.repeats(call)),
            Class::Number | Class::Pointer(_) => false,
        };
        self.unknowns.push(Unknown {
            var,
            class,
            is_input: false,
            is_external: false,
            is_uninitialised: false,
            is_invariant,
        });
        Expr::Var(VarId(self.unknowns.len() as u32 - 1))
    }

    pub fn fresh(&mut self, name: &str, ty: Ty) -> Expr {
        // LLVM numbers its copies of a name after a dot.
        let name = name.split('.').next().unwrap_or_default();
        match ty {
            Ty::Ptr => self.declare(name, ty, VarKind::Free, Class::Pointer(PointerSource::Lost)),
            Ty::BOOL => self.declare(name, ty, VarKind::Choice(2), Class::Number),
            _ => self.declare(name, ty, VarKind::Free, Class::Number),
        }
    }

    /// An unknown that code out of sight makes.
    pub fn external(&mut self, name: &str, ty: Ty) -> Expr {
        let unknown = self.fresh(name, ty);
        self.newest().is_external = true;
        if ty == Ty::Ptr {
            self.newest().class = Class::Pointer(PointerSource::Outside);
        }
        unknown
    }

    /// The unknown that was declared last.
    pub fn newest(&mut self) -> &mut Unknown {
        self.unknowns.last_mut().expect("one was just declared")
    }

    pub fn class(&self, var: VarId) -> &Class {
        &self.unknowns[var.index()].class
    }

    pub fn is_input(&self, expr: &Expr) -> bool {
        expr.vars().iter().any(|var| self.unknowns[var.index()].is_input)
    }

    pub fn is_invariant(&self, expr: &Expr) -> bool {
        expr.vars().iter().all(|var| self.unknowns[var.index()].is_invariant)
    }

    /// Whether an object was made after the outermost function was called.
    pub fn is_created_in_slice(&self, object: VarId) -> bool {
        match *self.class(object) {
            Class::Symbol((_, variable)) => variable.is_instruction(),
            Class::Allocation { call, .. } => call.is_some(),
            Class::Number | Class::Pointer(_) => false,
        }
    }

    /// `None` for an object that was made out of sight.
    pub fn uses_of(&self, object: VarId) -> Option<Rc<Uses>> {
        match *self.class(object) {
            Class::Symbol((_, variable)) => Some(self.summaries.uses(variable)),
            Class::Allocation { call: Some((_, call)), .. } if self.program.callee(call) == Callee::Allocator => {
                Some(self.summaries.uses(call))
            }
            _ => None,
        }
    }

    pub(super) fn symbol(&mut self, at: At) -> Expr {
        if !self.symbols.contains_key(&at) {
            let address = self.declare(&names::variable(&at.1.name()), Ty::Ptr, VarKind::Free, Class::Symbol(at));
            self.symbols.insert(at, address);
        }
        self.symbols[&at].clone()
    }

    /// The address of the buffer that a call allocates.
    pub(super) fn allocation(&mut self, call: At, name: &str, bytes: Option<Expr>) -> Expr {
        if !self.symbols.contains_key(&call) {
            let address = self.declare(name, Ty::Ptr, VarKind::Free, Class::Allocation { bytes, call: Some(call) });
            self.symbols.insert(call, address);
        }
        self.symbols[&call].clone()
    }

    /// The address of a buffer from before the outermost function was called.
    pub(super) fn earlier_allocation(&mut self, name: &str) -> Expr {
        self.declare(name, Ty::Ptr, VarKind::Free, Class::Allocation { bytes: None, call: None })
    }
}
