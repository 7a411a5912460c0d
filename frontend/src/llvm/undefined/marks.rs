//! Adds a [`Mark`] wherever LLVM's IR says more about an access than cufix's can hold.

use cufix_rewrite::contract::Mark;
use inkwell::module::Module;

use super::tags::tagged_functions;
use crate::llvm::edit::Inserter;
use crate::llvm::{Layout, Opcode, Type, Value};

pub fn add(module: &Module, layout: Layout) {
    for inst in tagged_functions(module).into_iter().flat_map(Value::body) {
        for (mark, value) in marks_of(inst, layout) {
            let at = Inserter::after(inst);
            at.store(value, at.pointer(mark.address()));
        }
    }
}

fn marks_of(inst: Value, layout: Layout) -> Vec<(Mark, Value)> {
    // Each scalar is checked for its own alignment anyway.
    let aligned = |ty: Type, pointer: Value| {
        let bytes = inst.alignment();
        let is_more = layout.leaves(ty).first().is_some_and(|(_, scalar)| bytes > scalar.bytes());
        is_more.then_some((Mark::Aligned(bytes), pointer))
    };
    let callee = inst.called_function().map(Value::name).unwrap_or_default();
    match inst.opcode() {
        Some(Opcode::LLVMLoad) => {
            let is_cached = inst.has_metadata("invariant.load").then_some((Mark::Cached, inst));
            aligned(inst.ty(), inst.operand(0)).into_iter().chain(is_cached).collect()
        }
        Some(Opcode::LLVMStore) => Vec::from_iter(aligned(inst.operand(0).ty(), inst.operand(1))),
        _ if callee.starts_with("llvm.memcpy") => {
            let aligned = |end: u32| Some((Mark::Aligned(inst.argument_alignment(end as usize)?), inst.operand(end)));
            [0, 1].into_iter().filter_map(aligned).collect()
        }
        _ if callee.starts_with("llvm.nvvm.isspacep") => vec![(Mark::SpaceTested, inst.operand(0))],
        _ => Vec::new(),
    }
}
