//! Keeps an uninitialised local arbitrary while LLVM promotes it to a register.
//!
//! `sroa` gives an undefined value whatever value suits it, so `int x; if (c) x = 0;` becomes 0. Here each local is first
//! filled from an outside variable, which no pass can see into. Afterwards each read of that becomes `freeze poison`.

use super::tags::tagged_functions;
use crate::llvm::*;

const SOURCE: &std::ffi::CStr = c"__cufix_uninitialised";

/// At each declaration, and where the local's function starts and ends: a temporary has no declaration, and a pointer
/// may outlive what it points to.
pub fn fill(module: &Module, layout: Layout) {
    let functions = tagged_functions(module);
    if functions.is_empty() {
        return;
    }
    unsafe {
        let context = LLVMGetModuleContext(module.as_mut_ptr());
        let source = LLVMAddGlobal(module.as_mut_ptr(), LLVMInt8TypeInContext(context), SOURCE.as_ptr());
        let builder = LLVMCreateBuilderInContext(context);
        let size_of = |ty: Type| LLVMConstInt(LLVMInt64TypeInContext(context), layout.size(ty), 0);
        let fill = |before: LLVMValueRef, to: Value, bytes| {
            LLVMPositionBuilderBefore(builder, before);
            LLVMBuildMemCpy(builder, to.0, 1, source, 1, bytes);
        };
        for function in functions {
            let insts: Vec<Value> = function.body().collect();
            let with = |opcode| insts.iter().filter(move |inst| inst.opcode() == Some(opcode));
            let returns: Vec<_> = with(Opcode::LLVMRet).filter(|_| !function.is_kernel()).map(|it| it.0).collect();
            for &local in with(Opcode::LLVMAlloca) {
                fill(LLVMGetNextInstruction(local.0), local, size_of(local.allocated_type()));
                // One that is not in the first block may not have been made by then.
                for &before in returns.iter().filter(|_| local.block() == insts[0].block()) {
                    fill(before, local, size_of(local.allocated_type()));
                }
            }
            for zeroing in insts.iter().filter(|inst| inst.has_metadata("annotation")) {
                match zeroing.opcode() {
                    Some(Opcode::LLVMStore) => fill(zeroing.0, zeroing.operand(1), size_of(zeroing.operand(0).ty())),
                    Some(Opcode::LLVMCall) => fill(zeroing.0, zeroing.operand(0), zeroing.operand(2).0),
                    _ => continue,
                }
                LLVMInstructionEraseFromParent(zeroing.0);
            }
        }
        LLVMDisposeBuilder(builder);
    }
}

pub fn freeze_reads(module: &Module) {
    let Some(source) = Value::real(unsafe { LLVMGetNamedGlobal(module.as_mut_ptr(), SOURCE.as_ptr()) }) else { return };
    let (mut reads, mut addresses) = (Vec::new(), vec![source]);
    while let Some(address) = addresses.pop() {
        for user in address.users() {
            let is_read = user.is_call() || user.opcode() == Some(Opcode::LLVMLoad);
            if is_read { &mut reads } else { &mut addresses }.push(user);
        }
    }
    // Memory that stays memory starts out arbitrary, and padding is never read.
    let is_needless = |copy: &Value| {
        let is_inert = |user: &Value| {
            reads.contains(user) || user.called_function().is_some_and(|it| it.name().starts_with("llvm.lifetime"))
        };
        let (function, to) = (copy.function(), copy.operand(0));
        let is_first = || {
            let mut uses = copy.block().instructions().into_iter().filter(|inst| inst.operands().contains(&to));
            uses.find(|user| user == copy || !is_inert(user)) == Some(*copy)
        };
        function.is_kernel() && copy.block() == function.blocks()[0] && is_first()
            || to.opcode() == Some(Opcode::LLVMAlloca) && to.users().iter().all(is_inert)
    };
    let needless: Vec<bool> = reads.iter().map(|read| read.is_call() && is_needless(read)).collect();
    unsafe {
        let context = LLVMGetModuleContext(module.as_mut_ptr());
        let builder = LLVMCreateBuilderInContext(context);
        let arbitrary = |ty| LLVMBuildFreeze(builder, LLVMGetPoison(ty), c"".as_ptr());
        for (read, is_needless) in reads.into_iter().zip(needless) {
            LLVMPositionBuilderBefore(builder, read.0);
            if !read.is_call() {
                LLVMReplaceAllUsesWith(read.0, arbitrary(read.ty().0));
            } else if !is_needless {
                let byte = arbitrary(LLVMInt8TypeInContext(context));
                LLVMBuildMemSet(builder, read.operand(0).0, byte, read.operand(2).0, 1);
            }
            LLVMInstructionEraseFromParent(read.0);
        }
        LLVMDisposeBuilder(builder);
    }
}
