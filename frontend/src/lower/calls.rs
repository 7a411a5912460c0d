//! Calls that are left after inlining: to functions with no body, and through pointers.

use cufix_ir::{BinOp, Compare, Edge, Op, Operand, Ty, Unmodelled, address};

use super::lowering::Lowering;
use super::prepare::is_grid_sync;
use crate::llvm::{Kind, Value};
use crate::names;

/// Calls through pointers, nested within each other.
const MAX_CALL_DEPTH: usize = 12;

/// A call of a function that has no body, with aggregates taken apart.
pub struct External {
    pub name: String,
    pub args: Vec<Operand>,
    pub types: Vec<Ty>,
    pub results: Vec<Ty>,
}

impl External {
    pub fn result(&self) -> Ty {
        self.results.first().copied().unwrap_or(Ty::I32)
    }

    pub fn arg(&self, index: usize) -> Operand {
        self.args.get(index).copied().unwrap_or(Operand::Const(0))
    }
}

impl Lowering<'_> {
    pub(super) fn call_instruction(&mut self, inst: Value) -> Vec<Operand> {
        let function = inst.called_function();
        let name = function.map(Value::name).unwrap_or_default();
        if ["llvm.lifetime", "llvm.dbg", "llvm.experimental.noalias", "llvm.invariant"]
            .iter()
            .any(|p| name.starts_with(p))
        {
            return Vec::new();
        } else if is_grid_sync(&name) {
            self.out.effect(Op::GridSync, &[]);
            return Vec::new();
        }
        let args: Vec<Vec<Operand>> = inst.arguments().into_iter().map(|arg| self.leaves(arg)).collect();
        match function {
            Some(function) if !function.is_declaration() => return self.expand_call(function, args),
            None if inst.callee().kind() != Kind::LLVMInlineAsmValueKind => {
                return self.call_through_pointer(inst, args);
            }
            _ => {}
        }
        let types = inst.arguments().into_iter().flat_map(|arg| self.leaf_types(arg.ty())).collect();
        let call = External { name, args: args.concat(), types, results: self.leaf_types(inst.ty()) };
        if function.is_none() {
            let text = inst.callee().assembly();
            if let Some(instruction) = self.amd_instruction(&text) {
                self.out.unsupported(Unmodelled::Gcn(instruction.to_owned()));
                return Vec::new();
            }
            return self.assembly(&text, &inst.callee().constraints(), &call);
        }
        // LLVM keeps this prefix for its intrinsics.
        let modelled = function.and_then(|function| match call.name.starts_with("llvm.") {
            true => self.intrinsic(&call, function.is_pure()),
            false => self.runtime(inst, &call).or_else(|| self.undefined_call(function, &call)),
        });
        modelled.unwrap_or_else(|| {
            let name = if call.name.starts_with("llvm.") { call.name } else { names::readable(&call.name) };
            self.out.unsupported(Unmodelled::ExternalCall(name));
            Vec::new()
        })
    }

    /// A function of another file that is handed no pointer. Its result may differ from thread to thread.
    fn undefined_call(&mut self, function: Value, call: &External) -> Option<Vec<Operand>> {
        let types = function
            .params()
            .into_iter()
            .enumerate()
            .map(|(at, param)| function.by_value_type(at).unwrap_or(param.ty()));
        let has_pointer =
            types.flat_map(|ty| self.leaf_types(ty)).chain(call.results.iter().copied()).any(|ty| ty == Ty::Ptr);
        // What a library's header calls is the compiler's or the driver's, and may well synchronize.
        if has_pointer || !self.spans.frame(self.out.span).is_user {
            return None;
        }
        let name = names::readable(&call.name);
        let zero = self.out.value(Op::External(Unmodelled::ExternalFunction(name.clone())), Ty::I32, &[]);
        self.undefined_calls.insert(name);
        let never = self.out.compare(Compare::Ne, Ty::I32, zero, Operand::Const(0));
        let now = self.out.special_register("clock64")?;
        let values = self
            .out
            .opaque(&call.name, &[&call.args[..], &[now]].concat(), &call.results)
            .into_iter()
            .zip(&call.results);
        let results = values.map(|(value, &ty)| {
            // With no arguments it is most likely a test, and a loop on it has to end.
            let usual = if call.args.is_empty() { self.out.undefined(ty) } else { value };
            self.out.select(ty, never, value, usual)
        });
        Some(results.collect())
    }

    /// The callee of a struct that is passed by value gets a copy of its own.
    fn expand_call(&mut self, function: Value, mut args: Vec<Vec<Operand>>) -> Vec<Operand> {
        for (index, arg) in args.iter_mut().enumerate().take(function.params().len()) {
            if let Some(ty) = function.by_value_type(index) {
                let copy = Operand::Const(self.local(String::new(), ty, 1));
                let copy = self.out.value(Op::FrameAddress, Ty::Ptr, &[copy]);
                self.out.effect(Op::Copy(Ty::I32), &[copy, arg[0], Operand::Const(self.layout.size(ty))]);
                *arg = vec![copy];
            }
        }
        self.expand(function, args, Some(self.out.span))
    }

    /// Tries each function of the right type whose address is taken. A pointer that came from the host
    /// names none of them, so it picks one by its value.
    fn call_through_pointer(&mut self, inst: Value, args: Vec<Vec<Operand>>) -> Vec<Operand> {
        let fits = |(_, function): &(usize, Value)| function.value_type() == inst.called_type();
        let candidates: Vec<(usize, Value)> = self.module.addressed.iter().copied().enumerate().filter(fits).collect();
        let target = self.scalar(inst.callee());
        if let Some(&(_, known)) = candidates.iter().find(|(at, _)| target == Operand::Const(address::of_function(*at)))
        {
            return self.expand_call(known, args);
        } else if candidates.is_empty() || self.calls.len() > MAX_CALL_DEPTH {
            self.out.unsupported(Unmodelled::UnknownCallee);
            return Vec::new();
        }
        let hash = self.out.opaque("callee", &[target], &[Ty::I32])[0];
        let mut choice = self.out.word(BinOp::URem, hash, candidates.len() as u64);
        let mut is_known = Operand::Const(0);
        for (number, (at, _)) in (0..).zip(&candidates) {
            let named = self.out.compare(Compare::Eq, Ty::I64, target, Operand::Const(address::of_function(*at)));
            choice = self.out.select(Ty::I32, named, Operand::Const(number), choice);
            is_known = self.out.binary(BinOp::Or, Ty::BOOL, is_known, named);
        }
        let onward = self.out.new_block();
        self.out.leave_if(is_known, Edge::to(onward));
        self.out.effect(Op::External(Unmodelled::ExternalPointer), &[]);
        self.out.jump(onward, &[], &[]);
        self.out.start(onward);
        let (results, join, span) = (self.registers_for(inst.ty()), self.out.new_block(), self.out.span);
        for (number, &(_, function)) in (0..).zip(&candidates) {
            let next = self.out.new_block();
            if number + 1 < candidates.len() as u64 {
                let is_other = self.out.compare(Compare::Ne, Ty::I32, choice, Operand::Const(number));
                self.out.leave_if(is_other, Edge::to(next));
            }
            let values = self.expand_call(function, args.clone());
            self.out.span = span;
            self.out.jump(join, &results, &values);
            self.out.start(next);
        }
        self.out.start(join);
        results.into_iter().map(Operand::Reg).collect()
    }

    pub(super) fn copy(&mut self, call: &External) -> Vec<Operand> {
        let bytes = self.out.fit(call.arg(2), Ty::I64);
        self.out.effect(Op::Copy(Ty::I32), &[call.arg(0), call.arg(1), bytes]);
        vec![call.arg(0)]
    }

    pub(super) fn set(&mut self, call: &External) -> Vec<Operand> {
        let bytes = self.out.fit(call.arg(2), Ty::I64);
        self.out.effect(Op::Set, &[call.arg(0), call.arg(1), bytes]);
        vec![call.arg(0)]
    }
}
