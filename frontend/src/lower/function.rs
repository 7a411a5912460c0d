//! Control flow: blocks, phi nodes, and the calls that LLVM did not inline.

use cufix_ir::{Compare, Edge, Op, Operand, Reg, SpanId, Terminator, Ty, Unmodelled};

use super::lowering::{Expansion, Lowering};
use super::prepare::MAX_INSTRUCTIONS;
use crate::llvm::{Kind, Opcode, Type, Value};

impl Lowering<'_> {
    fn call(&mut self) -> &mut Expansion {
        self.calls.last_mut().expect("instructions are lowered within a call")
    }

    pub(super) fn leaf_types(&self, ty: Type) -> Vec<Ty> {
        self.layout.leaves(ty).into_iter().map(|(_, leaf)| leaf).collect()
    }

    pub(super) fn registers_for(&mut self, ty: Type) -> Vec<Reg> {
        self.leaf_types(ty).into_iter().map(|leaf| self.out.register(leaf)).collect()
    }

    /// A value that is not lowered yet gets registers to stand in for it.
    pub(super) fn leaves(&mut self, value: Value) -> Vec<Operand> {
        if !matches!(value.kind(), Kind::LLVMInstructionValueKind | Kind::LLVMArgumentValueKind) {
            let leaves = self.constant(value).into_iter().zip(self.leaf_types(value.ty()));
            return leaves.map(|(leaf, ty)| leaf.map_or_else(|| self.out.undefined(ty), Operand::Const)).collect();
        } else if let Some(known) = self.call().values.get(&value) {
            return known.clone();
        }
        let stand_ins: Vec<Operand> = self.registers_for(value.ty()).into_iter().map(Operand::Reg).collect();
        self.call().values.insert(value, stand_ins.clone());
        stand_ins
    }

    pub(super) fn scalar(&mut self, value: Value) -> Operand {
        self.leaves(value).first().copied().unwrap_or(Operand::Const(0))
    }

    fn define(&mut self, value: Value, mut leaves: Vec<Operand>) {
        leaves.resize(self.layout.leaves(value.ty()).len(), Operand::Const(0));
        for (stand_in, leaf) in self.call().values.insert(value, leaves.clone()).into_iter().flatten().zip(leaves) {
            self.out.aliases.extend(stand_in.reg().map(|reg| (reg, leaf)));
        }
    }

    /// Lowers a call in place, and gives its result.
    pub(super) fn expand(&mut self, function: Value, args: Vec<Vec<Operand>>, site: Option<SpanId>) -> Vec<Operand> {
        if let Some(depth) = self.calls.iter().position(|call| call.function == function) {
            return self.recurse(depth, args.concat());
        } else if self.out.instruction_count > MAX_INSTRUCTIONS {
            self.out.unsupported(Unmodelled::TooManyInstructions(MAX_INSTRUCTIONS));
            return Vec::new();
        }
        let results = self.registers_for(function.value_type().result());
        let first_saved = self.out.registers.len() as u32;
        let params: Vec<Vec<Reg>> = function.params().into_iter().map(|param| self.registers_for(param.ty())).collect();
        let serving = self.out.register(Ty::I32);
        let inputs = [params.concat(), vec![serving]].concat();
        let (entry, exit) = (self.out.new_block(), self.out.new_block());
        self.out.jump(entry, &inputs, &[args.concat(), vec![Operand::Const(0)]].concat());

        // Nothing calls the kernel again, so its arguments need no registers of their own.
        let in_registers = params.into_iter().map(|regs| regs.into_iter().map(Operand::Reg).collect());
        let values =
            function.params().into_iter().zip(if site.is_none() { args } else { in_registers.collect() }).collect();
        let order = function.blocks();
        let blocks = order
            .iter()
            .enumerate()
            .map(|(at, &block)| (block, if at == 0 { entry } else { self.out.new_block() }))
            .collect();
        self.calls.push(Expansion {
            function,
            site,
            values,
            blocks,
            entry,
            inputs,
            exit,
            results: results.clone(),
            recursions: Vec::new(),
        });
        for (at, &block) in order.iter().enumerate() {
            self.block(block, order.get(at + 1).copied());
        }

        self.out.start(exit);
        let saved = first_saved..self.out.registers.len() as u32;
        for (number, (before, after)) in (1..).zip(self.calls.pop().into_iter().flat_map(|call| call.recursions)) {
            let blocks = &mut self.out.blocks;
            blocks[before.index()].insts.last_mut().into_iter().for_each(|push| push.op = Op::PushFrame(saved.clone()));
            blocks[after.index()].insts[0].op = Op::PopFrame(saved.clone());
            let is_served = self.out.compare(Compare::Eq, Ty::I32, Operand::Reg(serving), Operand::Const(number));
            self.out.leave_if(is_served, Edge::to(after));
        }
        self.out.span = site.unwrap_or(self.out.span);
        results.into_iter().map(Operand::Reg).collect()
    }

    /// Saves the registers, jumps back to the function's entry, and restores them when it is done.
    fn recurse(&mut self, depth: usize, mut args: Vec<Operand>) -> Vec<Operand> {
        let (before, after, onward) = (self.out.current, self.out.new_block(), self.out.new_block());
        let call = &mut self.calls[depth];
        call.recursions.push((before, after));
        args.push(Operand::Const(call.recursions.len() as u64));
        self.out.effect(Op::PushFrame(0..0), &[]);
        self.out.jump(call.entry, &call.inputs, &args);
        self.out.start(after);
        self.out.effect(Op::PopFrame(0..0), &[]);
        let copies: Vec<Reg> =
            call.results.iter().map(|result| self.out.register(self.out.registers[result.index()])).collect();
        self.out.pinned.extend(copies.iter().chain(&call.results));
        self.out.jump(onward, &copies, &call.results.iter().copied().map(Operand::Reg).collect::<Vec<_>>());
        self.out.start(onward);
        copies.into_iter().map(Operand::Reg).collect()
    }

    fn block(&mut self, block: Value, next: Option<Value>) {
        let (start, site) = (self.call().blocks[&block], self.call().site);
        self.out.start(start);
        for inst in block.instructions() {
            if let Some(location) = inst.location().filter(|location| location.line() > 0) {
                self.out.span = self.span(location, site);
            }
            if inst == block.terminator() {
                self.terminator(inst, next);
            } else if inst.opcode() != Some(Opcode::LLVMPHI) {
                let leaves = self.instruction(inst);
                self.define(inst, leaves);
            }
        }
    }

    fn edge(&mut self, from: Value, to: Value) -> Edge {
        let mut moves = Vec::new();
        for phi in to.phis() {
            let Some((value, _)) = phi.incoming().into_iter().find(|(_, block)| *block == from) else { continue };
            moves.extend(self.leaves(phi).into_iter().filter_map(Operand::reg).zip(self.leaves(value)));
        }
        Edge { to: self.call().blocks[&to], moves }
    }

    fn terminator(&mut self, inst: Value, next: Option<Value>) {
        let (from, targets) = (inst.block(), inst.successors());
        // A `return` at the function's very end skips nothing.
        let skips = targets.len() <= 1 && next.is_some() && targets.first() != next.as_ref();
        if skips && inst.location().is_some() && self.map.is_return(&self.spans.frame(self.out.span).location) {
            self.out.effect(Op::Returning, &[]);
        }
        let mut edges: Vec<Edge> = targets.iter().map(|&to| self.edge(from, to)).collect();
        match inst.opcode() {
            Some(Opcode::LLVMRet) => {
                let values: Vec<Operand> = inst.operands().into_iter().flat_map(|value| self.leaves(value)).collect();
                let (exit, results) = (self.call().exit, self.call().results.clone());
                self.out.jump(exit, &results, &values);
            }
            Some(Opcode::LLVMBr) => {
                // clang names each block after the statement that it comes from.
                if ["for.body", "while.body"].iter().any(|body| targets[0].name().starts_with(body)) {
                    self.loop_tests.insert(self.out.span);
                }
                let end = match inst.condition() {
                    Some(condition) => Terminator::Branch(self.scalar(condition), [edges.remove(0), edges.remove(0)]),
                    None => Terminator::Jump(edges.remove(0)),
                };
                self.out.end(end);
            }
            Some(Opcode::LLVMSwitch) => {
                let (value, ty) = (self.scalar(inst.operand(0)), inst.operand(0).ty().scalar().unwrap_or(Ty::I64));
                let default = edges.remove(0);
                for (case, edge) in inst.case_values().into_iter().zip(edges) {
                    let matches = self.out.compare(Compare::Eq, ty, value, Operand::Const(case));
                    self.out.leave_if(matches, edge);
                }
                self.out.end(Terminator::Jump(default));
            }
            Some(Opcode::LLVMUnreachable) => self.out.end(Terminator::Trap),
            other => {
                self.out.unsupported(Unmodelled::Instruction(format!("{other:?}")));
                self.out.end(Terminator::Trap);
            }
        }
    }
}
