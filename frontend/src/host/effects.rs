//! The instructions of a host function that may write memory, read once for all the walks over them.

use cufix_ir::Ty;

use super::library;
use super::program::Program;
use crate::llvm::{Opcode, Value};

pub struct Target {
    pub pointer: Value,
    /// The pointer without its offsets.
    pub base: Value,
    /// The base comes out of memory or from a call.
    pub is_loaded: bool,
    /// `None` for any number.
    pub bytes: Option<u64>,
    /// What a plain store writes.
    pub ty: Option<Ty>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Store,
    Local,
    Allocate,
    /// A call whose body can be read.
    Enter(Value),
    /// A call into a library, which writes only through its arguments.
    Library,
    /// A call of the program's own code in another file.
    Unseen,
    Indirect,
}

pub struct Effect {
    pub inst: Value,
    /// Its place in its block.
    pub index: usize,
    pub action: Action,
    pub targets: Vec<Target>,
}

fn target(pointer: Value, bytes: Option<u64>, ty: Option<Ty>) -> Target {
    let mut base = pointer;
    while base.opcode() == Some(Opcode::LLVMGetElementPtr) {
        base = base.operand(0);
    }
    Target { pointer, base, is_loaded: base.is_call() || base.opcode() == Some(Opcode::LLVMLoad), bytes, ty }
}

pub fn of_block(program: &Program, insts: &[Value]) -> Vec<Effect> {
    let effects = insts.iter().enumerate().filter_map(|(index, &inst)| {
        let (action, targets) = match inst.opcode()? {
            Opcode::LLVMAlloca => (Action::Local, Vec::new()),
            Opcode::LLVMStore => {
                let ty = inst.operand(0).ty();
                (Action::Store, vec![target(inst.operand(1), Some(program.layout.size(ty)), ty.scalar())])
            }
            Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => {
                (Action::Store, vec![target(inst.operand(0), Some(8), None)])
            }
            Opcode::LLVMCall | Opcode::LLVMInvoke => of_call(program, inst),
            _ => return None,
        };
        (action != Action::Library || !targets.is_empty()).then_some(Effect { inst, index, action, targets })
    });
    effects.collect()
}

fn of_call(program: &Program, call: Value) -> (Action, Vec<Target>) {
    let (callee, arguments) = (program.callee(call), call.arguments());
    let name = callee.map(Value::name).unwrap_or_default();
    let action = match callee {
        None => Action::Indirect,
        Some(_) if library::is_host_allocator(&name) => Action::Allocate,
        Some(callee) if !callee.is_declaration() && !library::is_modelled(&name) => Action::Enter(callee),
        Some(callee) if callee.is_declaration() && !library::is_foreign(&name) => Action::Unseen,
        Some(_) => Action::Library,
    };
    let bytes = match library::plain(&name) {
        name if name.starts_with("llvm.mem") || name == "cudaMemcpy" => {
            arguments.get(2).and_then(|bytes| bytes.integer())
        }
        name if name.starts_with("cudaOccupancy") || name == "cudaDeviceGetAttribute" => Some(4),
        name if name.starts_with("cudaEventCreate") || name.starts_with("cudaStreamCreate") => Some(8),
        name => library::device_allocator(name).map(|_| 8),
    };
    let written = arguments.into_iter().enumerate().filter(|&(index, argument)| {
        argument.ty().scalar() == Some(Ty::Ptr) && library::may_write(&name, index) && !call.passes_by_value(index)
    });
    (action, written.map(|(_, pointer)| target(pointer, bytes, None)).collect())
}
