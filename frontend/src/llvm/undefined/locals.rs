//! Keeps an uninitialised local arbitrary while LLVM promotes it to a register.
//!
//! `sroa` gives an undefined value whatever value suits it, so `int x; if (c) x = 0;` becomes 0. Here each local is
//! first filled from an outside variable, which no pass can see into. Afterwards each read of that becomes `freeze
//! poison`.

use inkwell::module::Module;

use super::tags::tagged_functions;
use crate::llvm::edit::Inserter;
use crate::llvm::{Layout, Opcode, Type, Value, globals};

const SOURCE: &std::ffi::CStr = c"__cufix_uninitialised";

/// At each declaration, and where the local's function starts and ends: a temporary has no declaration, and a pointer
/// may outlive what it points to.
pub fn fill(module: &Module, layout: Layout) {
    let fill = |at: Inserter, to: Value, ty: Type| at.copy(to, at.external(SOURCE), at.integer(64, layout.size(ty)));
    for function in tagged_functions(module) {
        let insts: Vec<Value> = function.body().collect();
        let with = |opcode| insts.iter().copied().filter(move |inst| inst.opcode() == Some(opcode));
        let returns: Vec<Value> = with(Opcode::LLVMRet).filter(|_| !function.is_kernel()).collect();
        for local in with(Opcode::LLVMAlloca) {
            fill(Inserter::after(local), local, local.allocated_type());
            // One that is not in the first block may not have been made by then.
            for &end in returns.iter().filter(|_| local.block() == insts[0].block()) {
                fill(Inserter::before(end), local, local.allocated_type());
            }
        }
        for &zeroing in insts.iter().filter(|inst| inst.has_metadata("annotation")) {
            let at = Inserter::before(zeroing);
            match zeroing.opcode() {
                Some(Opcode::LLVMStore) => fill(at, zeroing.operand(1), zeroing.operand(0).ty()),
                Some(Opcode::LLVMCall) => at.copy(zeroing.operand(0), at.external(SOURCE), zeroing.operand(2)),
                _ => continue,
            };
            zeroing.delete();
        }
    }
}

pub fn freeze_reads(module: &Module) {
    let is_source = |global: &Value| global.name().as_bytes() == SOURCE.to_bytes();
    let Some(source) = globals(module).into_iter().find(is_source) else { return };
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
    for (read, is_needless) in reads.into_iter().zip(needless) {
        let at = Inserter::before(read);
        if !read.is_call() {
            read.replace_uses_with(at.arbitrary(read.ty()));
        } else if !is_needless {
            at.fill(read.operand(0), at.arbitrary(at.integer(8, 0).ty()), read.operand(2));
        }
        read.delete();
    }
}
