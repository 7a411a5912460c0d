//! The state of one backward slice of the host code.
//!
//! Values are evaluated on demand, as expressions over unknowns. Registers, memory, branches, loops and tensors each
//! have a file of methods on [`Slicer`], and these call each other as the program's own data flow does. An unknown
//! stands for the latest value of one instruction in one call. Whatever cannot be followed becomes a new unknown, so
//! giving up is always sound.
//!
//! An optimistic slicer trusts code out of sight to change only what it is handed or can name, and a conservative one
//! does not. See [`Slicer::doubts`].

use std::rc::Rc;

use cufix_ir::{Expr, Ty, Var, VarId, VarKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cell::{Cell, Source};
use super::escape::Uses;
use super::frames::{At, Frame, FrameId};
use super::program::{Callee, Program};
use super::summaries::Summaries;
use super::torch_calls::{Shape, TensorCall};
use super::unknowns::{Origin, Unknown, Whence};
use crate::llvm::Value;
use crate::names;

pub const MAX_SIZE: usize = 400;
pub const MAX_NESTING: usize = 120;
const MAX_CALLS: usize = 14;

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
    pub is_wary: bool,
    /// A wary slicer would have read something differently.
    pub has_doubts: bool,
    frames: Vec<Frame>,
    children: FxHashMap<At, FrameId>,
    /// `None` while a value is being worked out.
    pub(super) values: FxHashMap<At, Option<Expr>>,
    pub(super) symbols: FxHashMap<At, Expr>,
    pub(super) contents: FxHashMap<Load, Expr>,
    /// The loads that may see a write from an earlier round, and what each gave.
    pub(super) stale_loads: FxHashMap<Load, Vec<(At, Expr)>>,
    pub(super) events: FxHashMap<At, Expr>,
    /// By the head of the loop, as are `turns`.
    pub(super) rounds: Vec<(At, Expr)>,
    pub(super) turns: FxHashMap<At, Expr>,
    /// The addresses of tensors.
    pub(super) tensors: FxHashSet<Expr>,
    /// By tensor, question and dimension.
    pub(super) tensor_facts: FxHashMap<(Expr, TensorCall, i64), Expr>,
    pub(super) shapes: FxHashMap<Expr, Shape>,
    pub(super) nesting: usize,
    /// How many more instructions may be looked at in search of stores.
    pub(super) fuel: usize,
}

/// The type in which a value is held.
pub fn word(ty: Ty) -> Ty {
    if ty == Ty::Ptr { Ty::I64 } else { ty }
}

impl<'p> Slicer<'p> {
    pub const ROOT: FrameId = FrameId(0);

    pub fn new(summaries: &'p Summaries, root: Value, is_wary: bool) -> Slicer<'p> {
        let (unknowns, axioms, likely, children, values, symbols, contents, stale_loads) = Default::default();
        let (events, rounds, turns, tensors, tensor_facts, shapes) = Default::default();
        Slicer {
            program: summaries.program,
            summaries,
            unknowns,
            axioms,
            likely,
            is_wary,
            has_doubts: false,
            frames: vec![Frame { function: root, caller: None }],
            children,
            values,
            symbols,
            contents,
            stale_loads,
            events,
            rounds,
            turns,
            tensors,
            tensor_facts,
            shapes,
            nesting: 0,
            fuel: 200_000,
        }
    }

    /// Whether to reckon with something that could happen, although nothing in sight points to it.
    pub fn doubts(&mut self) -> bool {
        self.has_doubts = true;
        self.is_wary
    }

    /// The same for a write to this cell. Torch's inline code is full of calls through pointers, none of which
    /// assigns to the caller's tensors.
    pub fn doubts_about(&mut self, cell: &Cell) -> bool {
        !self.tensors.contains(&cell.address) && self.doubts()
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
            Origin::Symbol((_, variable)) => Some(self.summaries.uses(variable)),
            Origin::Allocation { call: Some((_, call)), .. } if self.program.callee(call) == Callee::Allocator => {
                Some(self.summaries.uses(call))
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
