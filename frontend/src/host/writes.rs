//! Finds the writes that a load of host memory can see, by walking back through blocks and calls.
//!
//! Blind spots: other host threads; a function out of sight that reaches a variable through a pointer kept
//! in memory; two pointers from out of sight that overlap, other than as the same field of one struct.

use cufix_ir::{Expr, Ty, VarId};
use rustc_hash::FxHashSet;

use super::effects::{Action, Effect, Target};
use super::pointers::split_constant;
use super::slicer::{At, FrameId, Origin, Slicer};
use crate::llvm::{Kind, Opcode, Value};

const MAX_STEPS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A store, or a call that may write.
    Write(At),
    /// What was there when the outermost function was called.
    Entry,
    Uninitialised,
}

/// The bytes that are loaded.
pub struct Cell {
    pub address: Expr,
    pub ty: Ty,
    pub object: VarId,
    /// The variable that holds them, if it is known.
    pub variable: Option<At>,
    /// Pointers that are kept in memory may lead to them.
    pub is_exposed: bool,
}

enum Outcome {
    None,
    Writes,
    Creates,
    /// Depends on what happens in this call.
    Within(FrameId),
}

impl Cell {
    pub fn global(&self) -> Option<Value> {
        self.variable.map(|(_, variable)| variable).filter(|v| v.kind() == Kind::LLVMGlobalVariableValueKind)
    }
}

impl Slicer<'_> {
    /// `None` if the search was too long.
    pub(super) fn sources(&mut self, at: At, cell: &Cell) -> Option<Vec<Source>> {
        let program = self.program;
        let before =
            |(frame, inst): At| program.graph(inst.function()).position(inst).map(|(block, end)| (frame, block, end));
        let (mut work, mut seen, mut sources) = (vec![before(at)?], FxHashSet::default(), Vec::new());
        let floor = self.fuel.saturating_sub(MAX_STEPS);
        'walks: while let Some((frame, block, end)) = work.pop() {
            if !seen.insert((frame, block, end)) {
                continue;
            }
            let graph = program.graph(self.frame(frame).function);
            let effects = program.effects(self.frame(frame).function);
            self.fuel = self.fuel.checked_sub(effects[block].len() + 1).filter(|&left| left > floor)?;
            for effect in effects[block].iter().rev().filter(|effect| effect.index < end) {
                match self.outcome(frame, effect, cell) {
                    Outcome::None => continue,
                    Outcome::Writes => sources.push(Source::Write((frame, effect.inst))),
                    Outcome::Creates => sources.push(Source::Uninitialised),
                    Outcome::Within(inner) => {
                        let callee = program.graph(self.frame(inner).function);
                        work.extend(callee.returns().map(|block| (inner, block, callee.insts[block].len())));
                    }
                }
                continue 'walks;
            }
            match self.frame(frame).caller {
                _ if block != 0 => {
                    work.extend(graph.predecessors[block].iter().map(|&from| (frame, from, graph.insts[from].len())))
                }
                Some(call) => work.push(before(call)?),
                None => sources.push(Source::Entry),
            }
        }
        let mut distinct = FxHashSet::default();
        sources.retain(|source| distinct.insert(*source));
        Some(sources)
    }

    fn outcome(&mut self, frame: FrameId, effect: &Effect, cell: &Cell) -> Outcome {
        let (program, at) = (self.program, (frame, effect.inst));
        let is_reached = match (effect.action, cell.global()) {
            (Action::Local, _) if cell.variable == Some(at) => return Outcome::Creates,
            (Action::Allocate, _) => self.value(frame, effect.inst) == Expr::Var(cell.object),
            (Action::Enter(_), _) if cell.is_exposed => true,
            (Action::Enter(callee), Some(global)) => program.uses(global).writing.contains(&callee),
            (Action::Unseen, Some(global)) => global.is_visible(),
            (Action::Indirect, Some(global)) => program.uses(global).is_written_indirectly,
            _ => false,
        };
        match effect.action {
            _ if !is_reached && !effect.targets.iter().any(|target| self.overlaps(frame, target, cell)) => {
                Outcome::None
            }
            Action::Enter(callee) => self.enter(at, callee).map_or(Outcome::Writes, Outcome::Within),
            _ => Outcome::Writes,
        }
    }

    fn overlaps(&mut self, frame: FrameId, target: &Target, cell: &Cell) -> bool {
        let Target { pointer, base, is_loaded, bytes, ty } = *target;
        let is_other_local = base.opcode() == Some(Opcode::LLVMAlloca) && cell.variable != Some((frame, base));
        if (is_loaded && !cell.is_exposed) || is_other_local {
            return false;
        }
        let is_other =
            |slicer: &Self, object: VarId| object != cell.object && *slicer.origin(object) != Origin::Pointer;
        let base = self.value(frame, base);
        let object = self.object_of(&base).map(|(object, _)| object);
        let may_be_same = |slicer: &Self| match object {
            Some(object) if is_other(slicer, object) => {
                *slicer.origin(cell.object) == Origin::Pointer && !slicer.is_input(&cell.address)
            }
            _ => cell.is_exposed && !(slicer.is_input(&base) && cell.variable.is_some() && cell.global().is_none()),
        };
        let is_same = object.map_or_else(|| base.vars().contains(&cell.object), |object| object == cell.object);
        if !(is_same || ty == Some(cell.ty) && may_be_same(self)) {
            return false;
        }
        let address = self.value(frame, pointer);
        let ((written, start), (read, offset)) = (split_constant(&address), split_constant(&cell.address));
        let ends_before = offset.saturating_add(cell.ty.bytes().into()) <= start;
        match bytes {
            _ if !is_same => matches!(written, Expr::Var(_)) && start == offset,
            Some(bytes) if written == read => !ends_before && offset < start.saturating_add_unsigned(bytes),
            // An index or a callee does not reach back before the field that it was given.
            _ => !(ends_before && matches!(read, Expr::Var(_))),
        }
    }
}
