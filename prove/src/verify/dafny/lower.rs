//! The instructions of each block as statements. Arithmetic is written out where it is used; loads and joins are variables.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::{
    ArgFact, AtomicOp, BarrierKind, BinOp, Expr, Inst, Kernel, LaunchFacts, Op, Operand, Pure, Reg, Special, Strength,
    Ty,
};
use cufix_rewrite::contract::Mark;

use super::memory::Memory;
use super::statement::{Check, Stmt, substitute, variables};
use super::unsupported::Unsupported;
use crate::verify::claim::Target;
use crate::verify::spec::tree::{Contract, Spec};

const MOST_INSTRUCTIONS: usize = 10_000;
/// A larger expression gets a variable.
const MOST_PARTS: usize = 40;

pub struct Lowered<'a> {
    pub contract: &'a Contract,
    pub kernel: &'a Kernel,
    pub facts: &'a LaunchFacts,
    /// Of the kernel's registers, then of the launch's variables, then of any that were added.
    pub types: Vec<Ty>,
    pub blocks: Vec<Vec<Stmt>>,
    pub memory: Memory<'a>,
    /// The registers that something depends on.
    pub needed: BTreeSet<Reg>,
    inlined: BTreeMap<Reg, Spec>,
}

impl<'a> Lowered<'a> {
    /// With `checks_overflow`, no arithmetic that an address or a branch depends on may wrap around.
    pub fn new(Target { contract, facts }: Target<'a>, checks_overflow: bool) -> Result<Lowered<'a>, Unsupported> {
        let kernel = &contract.kernel;
        if let Some(function) = kernel.undefined_calls.first() {
            return Err(Unsupported::UndefinedCall(function.clone()));
        } else if kernel.insts().count() > MOST_INSTRUCTIONS {
            return Err(Unsupported::TooLarge);
        } else if contract.marks.values().flatten().any(|it| it.0 == Mark::SpaceTested) {
            return Err(Unsupported::Pointer);
        }
        let conditions = || kernel.blocks.iter().filter_map(|block| block.end.condition());
        let effects = || kernel.insts().map(|it| it.1).filter(|inst| !matches!(inst.op, Op::Pure(_)));
        let observed = contract.invariants.iter().flat_map(|it| variables(&it.2)).map(Operand::Reg);
        let needed = sources(kernel, conditions().chain(effects().flat_map(|it| it.args.clone())).chain(observed));
        let addresses = effects().filter_map(|inst| Some(inst.args[inst.op.reads().or(inst.op.writes())?]));
        let checked = if checks_overflow { sources(kernel, conditions().chain(addresses)) } else { BTreeSet::new() };

        let types = kernel.registers.iter().copied().chain(facts.vars.iter().map(|var| var.ty)).collect();
        let (memory, blocks, inlined) = (Memory::new(kernel, facts), Vec::new(), BTreeMap::new());
        let mut lowered = Lowered { contract, kernel, facts, types, blocks, memory, needed, inlined };
        for block in &kernel.blocks {
            let mut body = Vec::new();
            block.insts.iter().try_for_each(|inst| lowered.instruction(inst, &checked, &mut body))?;
            lowered.blocks.push(body);
        }
        let clauses = contract.requires.iter().chain(&contract.ensures).map(|it| &it.1);
        for spec in clauses.chain(contract.invariants.iter().map(|it| &it.2)) {
            for part in lowered.resolve(spec).parts() {
                if let Spec::Load(address, ty, _) = part {
                    lowered.memory.note(address, *ty)?;
                }
            }
        }
        match lowered.memory.arrays.values().find(|array| array.is_cached && array.is_written) {
            Some(array) => Err(Unsupported::StaleLoad(array.name.to_owned())),
            None => Ok(lowered),
        }
    }

    pub fn operand(&self, operand: Operand) -> Spec {
        match operand {
            Operand::Const(bits) => Spec::Bits(bits),
            Operand::Reg(reg) => self.resolve(&Spec::Register(reg)),
        }
    }

    /// Puts in what the launch and the earlier arithmetic say of its leaves.
    pub fn resolve(&self, spec: &Spec) -> Spec {
        let (grid, block) = (&self.facts.grid, &self.facts.block);
        substitute(spec, &mut |leaf| match *leaf {
            Spec::Register(reg) => self.inlined.get(&reg).cloned(),
            Spec::Param(index) => match &self.facts.args[index] {
                ArgFact::Scalar(value) => Some(self.of_launch(value)),
                ArgFact::Pointer(_) => None,
            },
            Spec::Special(Special::BlockDim(axis)) => block[axis].constant().map(Spec::Bits),
            Spec::Special(Special::GridDim(axis)) => grid[axis].constant().map(Spec::Bits),
            Spec::Special(Special::ThreadIdx(axis)) if block[axis] == Expr::Const(1) => Some(Spec::Bits(0)),
            Spec::Special(Special::BlockIdx(axis)) if grid[axis] == Expr::Const(1) => Some(Spec::Bits(0)),
            _ => None,
        })
    }

    pub fn of_launch(&self, expr: &Expr) -> Spec {
        match expr {
            Expr::Const(bits) => Spec::Bits(*bits),
            Expr::Var(var) => Spec::Register(Reg(self.kernel.registers.len() as u32 + var.0)),
            Expr::Op(op, args) => Spec::Op(*op, args.iter().map(|arg| self.of_launch(arg)).collect()),
        }
    }

    /// Which of the launch's variables a register stands for.
    pub fn launch_variable(&self, reg: Reg) -> Option<usize> {
        reg.index().checked_sub(self.kernel.registers.len()).filter(|&index| index < self.facts.vars.len())
    }

    fn instruction(&mut self, inst: &Inst, checked: &BTreeSet<Reg>, body: &mut Vec<Stmt>) -> Result<(), Unsupported> {
        let (line, result) = (self.kernel.spans.location(inst.span).line, inst.result);
        let (args, used) = (
            Vec::from_iter(inst.args.iter().map(|&it| self.operand(it))),
            result.filter(|it| self.needed.contains(it)),
        );
        if let Op::Load(ty, _) | Op::Store(ty, _) | Op::Atomic(_, ty, ..) = inst.op {
            let array = self.memory.note(&args[0], ty)?;
            array.is_written |= inst.op.writes().is_some();
            array.is_cached |= result.is_some_and(|reg| self.contract.cached.contains(&reg));
            body.push(Stmt::Check(Check::Inside(args[0].clone()), line));
        }
        let load = |ty| Spec::Load(Box::new(args[0].clone()), ty, false);
        let value = match inst.op {
            Op::Pure(op) => {
                if may_wrap(op) && result.is_some_and(|reg| checked.contains(&reg)) {
                    body.push(Stmt::Check(Check::Fits(op, args.clone()), line));
                }
                Spec::Op(op, args)
            }
            Op::Special(special) => self.resolve(&Spec::Special(special)),
            Op::Param(index) => self.resolve(&Spec::Param(index)),
            Op::Load(ty, Strength::Plain) => load(ty),
            _ => {
                body.extend(match inst.op {
                    Op::Undefined(_) => used.map(Stmt::Havoc),
                    Op::Store(_, Strength::Plain) => {
                        Some(Stmt::Store { address: args[0].clone(), value: args[1].clone(), line })
                    }
                    Op::Atomic(AtomicOp::Apply(op), ty, ..) => {
                        let known = self.memory.note(&args[0], ty)?.atomic.replace(op);
                        if used.is_some() || known.is_some_and(|known| known != op) || !commutes(op) {
                            return Err(Unsupported::OrderedAtomics(line));
                        }
                        let value = Spec::Op(Pure::Bin(op, ty), vec![load(ty), args[1].clone()]);
                        Some(Stmt::Store { address: args[0].clone(), value, line })
                    }
                    Op::Atomic(..) => return Err(Unsupported::OrderedAtomics(line)),
                    Op::Assume => Some(Stmt::Check(Check::Holds(args[0].clone()), line)),
                    Op::Barrier(BarrierKind::Plain, _) => Some(Stmt::Barrier(line)),
                    Op::Fence(_) | Op::Site(_) | Op::Returning | Op::Progress => None,
                    _ => return Err(Unsupported::Instruction(line)),
                });
                return Ok(());
            }
        };
        match used {
            Some(reg)
                if matches!(value, Spec::Load(..))
                    || value.parts().len() > MOST_PARTS && self.types[reg.index()] != Ty::Ptr =>
            {
                body.push(Stmt::Assign(vec![(reg, value)]))
            }
            Some(reg) => _ = self.inlined.insert(reg, value),
            None => {}
        }
        Ok(())
    }
}

fn commutes(op: BinOp) -> bool {
    use BinOp::*;
    matches!(op, Add | Sub | SMin | SMax | UMin | UMax | And | Or | Xor)
}

/// The race prover assumes nothing of a type narrower than 32 bits.
fn may_wrap(op: Pure) -> bool {
    match op {
        Pure::Bin(op, Ty::Int(32..)) | Pure::Exact(op, Ty::Int(32..)) => {
            matches!(op, BinOp::Add | BinOp::Sub | BinOp::Mul | BinOp::Shl)
        }
        Pure::Cast(_, Ty::Int(from), Ty::Int(to @ 32..)) => to < from,
        _ => false,
    }
}

/// The registers that flow into `seeds` through arithmetic and joins.
fn sources(kernel: &Kernel, seeds: impl Iterator<Item = Operand>) -> BTreeSet<Reg> {
    let mut inputs = vec![Vec::new(); kernel.registers.len()];
    for (_, inst) in kernel.insts() {
        if let (Op::Pure(_), Some(result)) = (&inst.op, inst.result) {
            inputs[result.index()].extend(inst.args.iter().filter_map(|arg| arg.reg()));
        }
    }
    kernel.moves().for_each(|(to, from)| inputs[to.index()].extend(from.reg()));
    let onward = |reg: Reg| inputs[reg.index()].clone();
    cufix_ir::graph::reachable(seeds.filter_map(Operand::reg), onward).into_iter().collect()
}
