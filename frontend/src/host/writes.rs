//! Finds the writes that a load of host memory can see, by walking back through blocks and calls.
//!
//! Blind spots: other host threads; a function out of sight that reaches a variable through a pointer kept
//! in memory; two pointers from out of sight that overlap, other than as the same field of one struct.

use cufix_ir::{Expr, Ty, VarId};
use rustc_hash::FxHashSet;

use super::library;
use super::pointers::split_constant;
use super::slicer::{At, FrameId, Origin, Slicer};
use crate::llvm::{Kind, Opcode, Value};

const MAX_STEPS: usize = 60_000;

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

enum Effect {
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

fn without_offsets(mut pointer: Value) -> Value {
    while pointer.opcode() == Some(Opcode::LLVMGetElementPtr) {
        pointer = pointer.operand(0);
    }
    pointer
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
            self.fuel = self.fuel.checked_sub(end + 1).filter(|&left| left > floor)?;
            let graph = program.graph(self.frame(frame).function);
            for &inst in graph.insts[block][..end].iter().rev() {
                match self.effect((frame, inst), cell) {
                    Effect::None => continue,
                    Effect::Writes => sources.push(Source::Write((frame, inst))),
                    Effect::Creates => sources.push(Source::Uninitialised),
                    Effect::Within(inner) => {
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

    fn effect(&mut self, (frame, inst): At, cell: &Cell) -> Effect {
        let writes = match inst.opcode() {
            Some(Opcode::LLVMAlloca) if cell.variable == Some((frame, inst)) => return Effect::Creates,
            Some(Opcode::LLVMStore) => {
                let ty = inst.operand(0).ty();
                self.overlaps((frame, inst.operand(1)), Some(self.program.layout.size(ty)), ty.scalar(), cell)
            }
            Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => {
                self.overlaps((frame, inst.operand(0)), Some(8), None, cell)
            }
            Some(Opcode::LLVMCall | Opcode::LLVMInvoke) => return self.call_effect((frame, inst), cell),
            _ => false,
        };
        if writes { Effect::Writes } else { Effect::None }
    }

    fn call_effect(&mut self, (frame, call): At, cell: &Cell) -> Effect {
        let (callee, arguments) = (self.program.callee(call), call.arguments());
        let name = callee.map(Value::name).unwrap_or_default();
        if library::is_host_allocator(&name) && self.value(frame, call) == Expr::Var(cell.object) {
            return Effect::Writes;
        }
        let body = callee.filter(|callee| !callee.is_declaration() && !library::is_modelled(&name));
        let bytes = match library::plain(&name) {
            name if name.starts_with("llvm.mem") || name == "cudaMemcpy" => {
                arguments.get(2).and_then(|bytes| bytes.integer())
            }
            name if name.starts_with("cudaOccupancy") || name == "cudaDeviceGetAttribute" => Some(4),
            name if name.starts_with("cudaEventCreate") || name.starts_with("cudaStreamCreate") => Some(8),
            name => library::device_allocator(name).map(|_| 8),
        };
        let is_handed = arguments.iter().enumerate().any(|(index, &argument)| {
            argument.ty().scalar() == Some(Ty::Ptr)
                && library::may_write(&name, index)
                && !call.passes_by_value(index)
                && self.overlaps((frame, argument), bytes, None, cell)
        });
        let uses = cell.global().map(|global| (global, self.program.uses(global)));
        let is_named = uses.is_some_and(|(global, uses)| match callee {
            Some(callee) if callee.is_declaration() => global.is_visible() && !library::is_foreign(&name),
            Some(callee) => uses.writing.contains(&callee),
            None => uses.writing.iter().any(|&writer| self.program.is_address_taken(writer)),
        });
        match body {
            _ if !(is_handed || is_named || (cell.is_exposed && body.is_some())) => Effect::None,
            Some(body) => self.enter((frame, call), body).map_or(Effect::Writes, Effect::Within),
            None => Effect::Writes,
        }
    }

    /// Whether a write of `bytes`, or of any number, may touch the cell. `ty` is what a plain store writes.
    fn overlaps(&mut self, (frame, pointer): At, bytes: Option<u64>, ty: Option<Ty>, cell: &Cell) -> bool {
        let base = without_offsets(pointer);
        let is_loaded = matches!(base.opcode(), Some(Opcode::LLVMLoad | Opcode::LLVMCall | Opcode::LLVMInvoke));
        if is_loaded && !cell.is_exposed {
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
        if !is_same && !(ty == Some(cell.ty) && may_be_same(self)) {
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
