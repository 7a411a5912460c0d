//! Adds a [`Mark`] wherever LLVM's IR says more about an access than cufix's can hold.

use cufix_rewrite::contract::Mark;

use super::tags::tagged_functions;
use crate::llvm::*;

pub fn add(module: &Module, layout: Layout) {
    unsafe {
        let context = LLVMGetModuleContext(module.as_mut_ptr());
        let builder = LLVMCreateBuilderInContext(context);
        for inst in tagged_functions(module).into_iter().flat_map(Value::body) {
            for (mark, value) in marks_of(inst, layout) {
                let address = LLVMConstInt(LLVMInt64TypeInContext(context), mark.address(), 0);
                LLVMPositionBuilderBefore(builder, LLVMGetNextInstruction(inst.0));
                LLVMBuildStore(builder, value.0, LLVMConstIntToPtr(address, LLVMPointerTypeInContext(context, 0)));
            }
        }
        LLVMDisposeBuilder(builder);
    }
}

fn marks_of(inst: Value, layout: Layout) -> Vec<(Mark, Value)> {
    // Each scalar is checked for its own alignment anyway.
    let aligned = |ty: Type, pointer: Value| {
        let bytes = unsafe { LLVMGetAlignment(inst.0) };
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
            let ends = [0, 1].into_iter().filter_map(|end| unsafe {
                let stated = LLVMGetCallSiteEnumAttribute(inst.0, end + 1, attribute_kind("align"));
                (!stated.is_null())
                    .then(|| (Mark::Aligned(LLVMGetEnumAttributeValue(stated) as u32), inst.operand(end)))
            });
            ends.collect()
        }
        _ if callee.starts_with("llvm.nvvm.isspacep") => vec![(Mark::SpaceTested, inst.operand(0))],
        _ => Vec::new(),
    }
}
