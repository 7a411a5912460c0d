//! LLVM's instructions, one scalar at a time.

use cufix_ir::{AtomicOp, BinOp, Cast, Compare, Math, Op, Operand, Order, Pure, Scope, Strength, Ty, Unmodelled};

use super::lowering::Lowering;
use crate::llvm::{Opcode, Ordering, RmwOp, Type, Value};
use crate::operators::{self, Comparison};

/// clang marks CUDA's relaxed read-modify-writes as sequentially consistent, so on those that order means nothing.
fn order(inst: Value) -> Order {
    use Ordering::*;
    let is_update = inst.opcode() == Some(Opcode::LLVMAtomicRMW);
    let (acquire, release) = match inst.ordering() {
        LLVMAtomicOrderingAcquire => (true, false),
        LLVMAtomicOrderingRelease => (false, true),
        LLVMAtomicOrderingAcquireRelease => (true, true),
        LLVMAtomicOrderingSequentiallyConsistent if !is_update => {
            (inst.opcode() == Some(Opcode::LLVMLoad), inst.opcode() == Some(Opcode::LLVMStore))
        }
        _ => (false, false),
    };
    Order { acquire, release, is_explicit: acquire || release || !is_update }
}

fn strength(inst: Value) -> Strength {
    match inst.ordering() {
        Ordering::LLVMAtomicOrderingNotAtomic if inst.is_volatile() => Strength::Volatile,
        Ordering::LLVMAtomicOrderingNotAtomic => Strength::Plain,
        _ => Strength::Atomic(Scope::Device, order(inst)),
    }
}

fn atomic_op(op: RmwOp) -> Option<AtomicOp> {
    use RmwOp::*;
    Some(match op {
        LLVMAtomicRMWBinOpXchg => AtomicOp::Exchange,
        LLVMAtomicRMWBinOpUIncWrap => AtomicOp::Increment,
        LLVMAtomicRMWBinOpUDecWrap => AtomicOp::Decrement,
        LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpFAdd => AtomicOp::Apply(BinOp::Add),
        LLVMAtomicRMWBinOpSub | LLVMAtomicRMWBinOpFSub => AtomicOp::Apply(BinOp::Sub),
        LLVMAtomicRMWBinOpAnd => AtomicOp::Apply(BinOp::And),
        LLVMAtomicRMWBinOpOr => AtomicOp::Apply(BinOp::Or),
        LLVMAtomicRMWBinOpXor => AtomicOp::Apply(BinOp::Xor),
        LLVMAtomicRMWBinOpMax | LLVMAtomicRMWBinOpFMax => AtomicOp::Apply(BinOp::SMax),
        LLVMAtomicRMWBinOpMin | LLVMAtomicRMWBinOpFMin => AtomicOp::Apply(BinOp::SMin),
        LLVMAtomicRMWBinOpUMax => AtomicOp::Apply(BinOp::UMax),
        LLVMAtomicRMWBinOpUMin => AtomicOp::Apply(BinOp::UMin),
        _ => return None,
    })
}

impl Lowering<'_> {
    pub(super) fn instruction(&mut self, inst: Value) -> Vec<Operand> {
        use Opcode::*;
        match inst.opcode() {
            Some(LLVMCall) => self.call_instruction(inst),
            Some(LLVMAlloca) => vec![self.alloca(inst)],
            Some(LLVMLoad) => self.load(inst),
            Some(LLVMStore) => {
                let (values, base) = (self.leaves(inst.operand(0)), self.scalar(inst.operand(1)));
                for ((offset, ty), value) in self.layout.leaves(inst.operand(0).ty()).into_iter().zip(values) {
                    let address = self.out.offset(base, offset);
                    self.out.effect(Op::Store(ty, strength(inst)), &[address, value]);
                }
                Vec::new()
            }
            Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) => self.atomic(inst),
            Some(LLVMFence) => {
                self.out.effect(Op::Fence(Scope::Device), &[]);
                Vec::new()
            }
            Some(LLVMGetElementPtr) => {
                let (fixed, varying) = self.layout.offsets(inst);
                let mut address = self.scalar(inst.operand(0));
                for (index, scale) in varying {
                    let args = [address, self.scalar(index)];
                    address = self.out.pure(Pure::Offset(index.ty().scalar().unwrap_or(Ty::I64), scale), &args);
                }
                vec![self.out.offset(address, fixed as u64)]
            }
            Some(LLVMFreeze | LLVMAddrSpaceCast) => self.leaves(inst.operand(0)),
            Some(LLVMExtractValue | LLVMInsertValue) => {
                let (mut whole, range) =
                    (self.leaves(inst.operand(0)), self.member_leaves(inst.operand(0).ty(), &inst.indices()));
                if inst.opcode() == Some(LLVMExtractValue) {
                    return whole[range].to_vec();
                }
                whole.splice(range, self.leaves(inst.operand(1)));
                whole
            }
            Some(LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector) => self.vector(inst),
            _ => self.arithmetic(inst),
        }
    }

    fn alloca(&mut self, inst: Value) -> Operand {
        const UNSIZED_ELEMENTS: u64 = 4096;
        let count = inst.operand(0).integer().unwrap_or(UNSIZED_ELEMENTS);
        let address = Operand::Const(self.local(inst.name(), inst.allocated_type(), count));
        if self.calls.len() > 1 { self.out.value(Op::FrameAddress, Ty::Ptr, &[address]) } else { address }
    }

    fn load(&mut self, inst: Value) -> Vec<Operand> {
        let base = self.scalar(inst.operand(0));
        let leaves = self.layout.leaves(inst.ty()).into_iter().map(|(offset, ty)| {
            let address = self.out.offset(base, offset);
            match address.constant().and_then(|address| self.param_fields.get(&address)) {
                Some(&(field, value)) if field.bits() == ty.bits() => value,
                _ => self.out.value(Op::Load(ty, strength(inst)), ty, &[address]),
            }
        });
        leaves.collect()
    }

    fn atomic(&mut self, inst: Value) -> Vec<Operand> {
        let args: Vec<Operand> = inst.operands().into_iter().map(|operand| self.scalar(operand)).collect();
        let swaps = inst.opcode() == Some(Opcode::LLVMAtomicCmpXchg);
        let op = if swaps { Some(AtomicOp::CompareSwap) } else { atomic_op(inst.rmw_op()) };
        let (Some(op), Some(ty)) = (op, inst.operand(1).ty().scalar()) else {
            self.out.unsupported(Unmodelled::UnusualAtomic);
            return Vec::new();
        };
        let order = if swaps { Order::default() } else { order(inst) };
        let old = self.out.value(Op::Atomic(op, ty, Scope::Device, order), ty, &args);
        vec![old, self.out.compare(Compare::Eq, ty, old, args[1])]
    }

    fn member_leaves(&self, mut ty: Type, path: &[u32]) -> std::ops::Range<usize> {
        let mut start = 0;
        for &index in path {
            start += self
                .layout
                .members(ty)
                .take(index as usize)
                .map(|(_, member)| self.layout.leaves(member).len())
                .sum::<usize>();
            ty = self.layout.member(ty, index).1;
        }
        start..start + self.layout.leaves(ty).len()
    }

    fn vector(&mut self, inst: Value) -> Vec<Operand> {
        let (elements, second) = (self.leaves(inst.operand(0)), self.leaves(inst.operand(1)));
        let ty = self.leaf_types(inst.ty())[0];
        if inst.opcode() == Some(Opcode::LLVMShuffleVector) {
            let both = [elements, second].concat();
            return inst
                .shuffle_mask()
                .into_iter()
                .map(|at| both.get(at as usize).copied().unwrap_or(Operand::Const(0)))
                .collect();
        }
        let inserts = inst.opcode() == Some(Opcode::LLVMInsertElement);
        let index = self.scalar(inst.operand(1 + u32::from(inserts)));
        let index = self.out.fit(index, Ty::I32);
        let mut picked = Operand::Const(0);
        let mut updated = Vec::new();
        for (at, element) in (0..).zip(elements) {
            let is_here = self.out.compare(Compare::Eq, Ty::I32, index, Operand::Const(at));
            picked = self.out.select(ty, is_here, element, picked);
            updated.extend(inserts.then(|| self.out.select(ty, is_here, second[0], element)));
        }
        if inserts { updated } else { vec![picked] }
    }

    /// Operations, comparisons and conversions, as instructions or constant expressions.
    pub(super) fn arithmetic(&mut self, inst: Value) -> Vec<Operand> {
        let operands = inst.operands();
        let args: Vec<Vec<Operand>> = operands.iter().map(|&operand| self.leaves(operand)).collect();
        let (sources, results) = (self.leaf_types(operands[0].ty()), self.leaf_types(inst.ty()));
        let opcode = inst.opcode().unwrap_or(Opcode::LLVMFreeze);
        if opcode == Opcode::LLVMBitCast {
            return self.out.repack(&args[0].iter().copied().zip(sources).collect::<Vec<_>>(), &results);
        } else if opcode != Opcode::LLVMSelect && (inst.ty().is_wide_integer() || operands[0].ty().is_wide_integer()) {
            return self.wide_arithmetic(opcode, &args, &sources, &results);
        }
        let leaves = results.iter().enumerate().map(|(at, &ty)| {
            let args: Vec<Operand> = args.iter().map(|leaves| leaves[at.min(leaves.len() - 1)]).collect();
            let from = sources[at.min(sources.len() - 1)];
            match (opcode, operators::pure(inst, from, ty)) {
                (Opcode::LLVMICmp | Opcode::LLVMFCmp, _) => {
                    self.comparison(operators::comparison(inst), from, args[0], args[1])
                }
                (Opcode::LLVMFNeg, _) => self.out.pure(Pure::Math(Math::Neg, ty), &args),
                (_, Some(op)) => self.out.pure(op, &args),
                (_, None) => {
                    self.out.unsupported(Unmodelled::Instruction(format!("{opcode:?}")));
                    Operand::Const(0)
                }
            }
        });
        leaves.collect()
    }

    pub(super) fn comparison(&mut self, how: Comparison, ty: Ty, a: Operand, b: Operand) -> Operand {
        let mut both_ways = |how| [(a, b), (b, a)].map(|(a, b)| self.out.compare(how, ty, a, b));
        match how {
            Comparison::Forward(how) => self.out.compare(how, ty, a, b),
            Comparison::Backward(how) => self.out.compare(how, ty, b, a),
            Comparison::BothWays(how, join) => {
                let [forward, backward] = both_ways(how);
                self.out.binary(join, Ty::BOOL, forward, backward)
            }
            Comparison::Always(holds) => Operand::Const(holds.into()),
        }
    }

    /// 128-bit integers, as far as the high half of a product needs them. The rest is opaque.
    fn wide_arithmetic(
        &mut self,
        opcode: Opcode,
        args: &[Vec<Operand>],
        sources: &[Ty],
        results: &[Ty],
    ) -> Vec<Operand> {
        let zero = Operand::Const(0);
        let args: Vec<&[Operand]> = args.iter().map(Vec::as_slice).collect();
        match (opcode, &args[..]) {
            (Opcode::LLVMZExt, &[&[value]]) => {
                vec![self.out.pure(Pure::Cast(Cast::Unsigned, sources[0], Ty::I64), &[value]), zero]
            }
            (Opcode::LLVMTrunc, &[&[low, _]]) => vec![self.out.fit(low, results[0])],
            (Opcode::LLVMLShr, &[&[_, high], &[Operand::Const(by @ 64..), _]]) => {
                vec![self.out.binary(BinOp::LShr, Ty::I64, high, Operand::Const(by - 64)), zero]
            }
            (Opcode::LLVMMul, &[&[a, Operand::Const(0)], &[b, Operand::Const(0)]]) => {
                [BinOp::Mul, BinOp::UMulHigh].map(|op| self.out.binary(op, Ty::I64, a, b)).to_vec()
            }
            _ => self.out.opaque(&format!("{opcode:?}"), &args.concat(), results),
        }
    }
}
