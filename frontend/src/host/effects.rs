//! The instructions of a host function that may write memory, read once for all the walks over them.

use cufix_ir::Ty;

use super::library;
use super::models::Extent;
use super::program::{Callee, Program};
use crate::llvm::{Opcode, Ordering, Value};

#[derive(Clone, Copy)]
pub struct Target {
    pub pointer: Value,
    /// The pointer without its offsets.
    pub base: Value,
    /// `None` for any number.
    pub bytes: Option<u64>,
    /// The array that the pointer indexes, with its size.
    pub array: Option<(Value, u64)>,
    /// What a plain store writes.
    pub ty: Option<Ty>,
    /// The object of a `const` method, which only a `mutable` member lets it write.
    pub is_const: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum EffectKind {
    Store,
    Local,
    /// An atomic operation, after which the writes of another thread show.
    Acquire,
    Call(Callee),
}

pub struct Effect {
    pub inst: Value,
    /// Its position in its block.
    pub index: usize,
    pub action: EffectKind,
    pub targets: Vec<Target>,
}

impl EffectKind {
    /// Whether code that is not followed may run.
    pub fn is_opaque(self) -> bool {
        !matches!(
            self,
            EffectKind::Store
                | EffectKind::Local
                | EffectKind::Call(Callee::Body(_) | Callee::Known(_) | Callee::Allocator)
        )
    }
}

fn action(program: &Program, inst: Value) -> Option<EffectKind> {
    use Ordering::*;
    Some(match inst.opcode()? {
        Opcode::LLVMAlloca => EffectKind::Local,
        Opcode::LLVMStore => EffectKind::Store,
        Opcode::LLVMLoad if matches!(inst.ordering(), LLVMAtomicOrderingNotAtomic | LLVMAtomicOrderingMonotonic) => {
            return None;
        }
        Opcode::LLVMLoad | Opcode::LLVMFence | Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => EffectKind::Acquire,
        Opcode::LLVMCall | Opcode::LLVMInvoke => EffectKind::Call(program.callee(inst)),
        _ => return None,
    })
}

pub fn is_opaque(program: &Program, inst: Value) -> bool {
    action(program, inst).is_some_and(EffectKind::is_opaque)
}

fn target(program: &Program, pointer: Value, bytes: Option<u64>, ty: Option<Ty>) -> Target {
    let steps =
        std::iter::successors(Some(pointer), |step| step.opcode().and_then(|_| step.operands().first().copied()));
    let mut array = None;
    for step in steps.take_while(|step| step.opcode() == Some(Opcode::LLVMGetElementPtr)) {
        let indexed = step.source_element_type();
        // An array of one at the end of a struct stands for any number.
        let is_subscript = step.operand(1).is_null() && indexed.sequence().is_some_and(|(_, length)| length > 1);
        if is_subscript {
            array = Some((step.operand(0), program.layout.size(indexed)));
        } else if array.is_none() && !(step.operand(1).is_null() && indexed.is_struct()) {
            break;
        }
    }
    Target {
        pointer,
        base: pointer.without_offsets(),
        bytes,
        array: array.filter(|_| ty.is_some()),
        ty,
        is_const: false,
    }
}

pub fn of_block(program: &Program, insts: &[Value]) -> Vec<Effect> {
    let effects = insts.iter().enumerate().filter_map(|(index, &inst)| {
        let action = action(program, inst)?;
        let size = |at| Some(program.layout.size(inst.operand(at).ty()));
        let targets = match (action, inst.opcode()?) {
            (EffectKind::Call(callee), _) => of_call(program, inst, callee),
            (EffectKind::Store, _) => vec![target(program, inst.operand(1), size(0), inst.operand(0).ty().scalar())],
            (_, Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => {
                vec![target(program, inst.operand(0), size(1), None)]
            }
            _ => Vec::new(),
        };
        let is_idle = targets.is_empty() && matches!(action, EffectKind::Call(Callee::Known(_)));
        (!is_idle).then_some(Effect { inst, index, action, targets })
    });
    effects.collect()
}

fn of_call(program: &Program, call: Value, callee: Callee) -> Vec<Target> {
    let (name, arguments) = (call.called_function().map(Value::name).unwrap_or_default(), call.arguments());
    let targets = arguments.iter().enumerate().filter_map(|(index, &pointer)| {
        (pointer.ty().scalar() == Some(Ty::Ptr) && !call.passes_by_value(index)).then_some(())?;
        let is_const = name.starts_with("_ZNK") && index == usize::from(call.returns_through(0));
        let bytes = match callee {
            Callee::Known(model) if !model.writes(index) || is_const => return None,
            Callee::Known(model) => match model.extent {
                Extent::Onwards => None,
                Extent::Bytes(bytes) => Some(bytes),
                Extent::Counted => arguments.get(2)?.integer(),
                Extent::Referenced if call.returns_through(index) => None,
                Extent::Referenced => Some(call.referenced_bytes(index)?),
            },
            Callee::Launch if library::is_graph_node(&name) && index == 0 => Some(8),
            Callee::Launch if !library::is_stub(&name) => return None,
            _ => None,
        };
        let is_const = is_const && matches!(callee, Callee::Library | Callee::Unseen);
        Some(Target { is_const, ..target(program, pointer, bytes, None) })
    });
    targets.collect()
}
