//! Whether an index has wrapped around or been divided by zero, which no caller means it to.
//!
//! Blind spots: a loop counts with its first value, and an index that was loaded counts as 0.

use cufix_ir::flow::Flow;
use cufix_ir::{ArgFact, BinOp, Expr, Launch, LaunchFacts, Op, Operand, Pure, Reg, Special, Ty};
use rustc_hash::FxHashMap;

use super::influence::Dependencies;
use crate::outcome::{Access, Race};

const MAX_DEPTH: usize = 200;

/// Whether that happens to either thread of the race on the way to its address.
pub fn wraps(flow: &Flow, launch: &Launch, race: &Race) -> bool {
    [race.first, race.second].into_iter().any(|access| {
        let mut evaluator = Evaluator { flow, launch, access, values: FxHashMap::default(), has_wrapped: false };
        let inst = flow.kernel.inst(access.inst);
        inst.op.reads().into_iter().chain(inst.op.writes()).for_each(|at| _ = evaluator.value(inst.args[at], 0));
        evaluator.has_wrapped
    })
}

/// Whether it happens in the host code, to the grid or to one of the arguments among `sources`, or whether any
/// argument is cut short.
pub fn wraps_on_host(facts: &LaunchFacts, values: &[u64], sources: Dependencies) -> bool {
    let args = facts.args.iter().enumerate().filter(|(at, _)| sources.has(*at)).map(|(_, arg)| match arg {
        ArgFact::Scalar(value) => value,
        ArgFact::Pointer(pointer) => &pointer.offset,
    });
    args.chain(&facts.grid).any(|expr| expr_wraps(expr, values))
        || facts.args.iter().any(|arg| matches!(arg, ArgFact::Scalar(value) if is_cut(value, values)))
}

/// Whether a value in it is made a `short`, signed or not, that it does not fit.
fn is_cut(expr: &Expr, values: &[u64]) -> bool {
    let Expr::Op(op, args) = expr else { return false };
    let fits = |from: Ty| (i16::MIN.into()..=u16::MAX.into()).contains(&from.signed(args[0].eval(values)));
    matches!(*op, Pure::Cast(_, from @ Ty::Int(32..), Ty::Int(16)) if !fits(from))
        || args.iter().any(|arg| is_cut(arg, values))
}

fn expr_wraps(expr: &Expr, values: &[u64]) -> bool {
    let Expr::Op(op, args) = expr else { return false };
    let operands = [0, 1].map(|at| args.get(at).map(|arg| arg.eval(values)));
    match op {
        Pure::Select(_) => expr_wraps(&args[if operands[0] == Some(0) { 2 } else { 1 }], values),
        _ => goes_wrong(*op, operands) || args.iter().any(|arg| expr_wraps(arg, values)),
    }
}

struct Evaluator<'a> {
    flow: &'a Flow<'a>,
    launch: &'a Launch,
    access: Access,
    /// `None` for a value that depends on memory.
    values: FxHashMap<Reg, Option<u64>>,
    has_wrapped: bool,
}

impl Evaluator<'_> {
    fn value(&mut self, operand: Operand, depth: usize) -> Option<u64> {
        let Operand::Reg(reg) = operand else { return operand.constant() };
        if depth < MAX_DEPTH && !self.values.contains_key(&reg) {
            self.values.insert(reg, None);
            let value = self.computed(reg, depth + 1);
            self.values.insert(reg, value);
        }
        *self.values.get(&reg)?
    }

    fn computed(&mut self, reg: Reg, depth: usize) -> Option<u64> {
        let Some((_, inst)) = self.flow.definition(Operand::Reg(reg)) else {
            let &(_, first) = self.flow.kernel.moves().find(|&&(to, _)| to == reg)?;
            return self.value(first, depth);
        };
        let (Launch { grid, block, args, .. }, by) = (self.launch, self.access.by);
        Some(match inst.op {
            Op::Param(index) => args[index],
            Op::Special(Special::ThreadIdx(axis)) => block.coordinates(by.thread.into()).0[axis].into(),
            Op::Special(Special::BlockIdx(axis)) => grid.coordinates(by.block).0[axis].into(),
            Op::Special(Special::BlockDim(axis)) => block.0[axis].into(),
            Op::Special(Special::GridDim(axis)) => grid.0[axis].into(),
            Op::Pure(op) => {
                let [a, b, c] = [0, 1, 2].map(|at| inst.args.get(at).map_or(Some(0), |&arg| self.value(arg, depth)));
                self.has_wrapped |= goes_wrong(op, [a, b]) && !inst.args.iter().any(|&arg| is_hash_factor(arg));
                match op {
                    Pure::Bin(BinOp::Add, _) | Pure::Exact(BinOp::Add, _) => op.eval(a.unwrap_or(0), b.unwrap_or(0), 0),
                    _ => op.eval(a?, b?, c?),
                }
            }
            _ => return None,
        })
    }
}

/// No array has rows of such a length, so arithmetic with it is meant to wrap.
fn is_hash_factor(operand: Operand) -> bool {
    operand.constant().is_some_and(|value| value >= 1 << 20 && value % 2 == 1)
}

fn goes_wrong(op: Pure, operands: [Option<u64>; 2]) -> bool {
    let (Pure::Bin(how, ty @ Ty::Int(32..)) | Pure::Exact(how, ty @ Ty::Int(32..))) = op else { return false };
    let exact = match (how, operands.map(|bits| bits.map(|bits| i128::from(ty.signed(bits))))) {
        (BinOp::UDiv | BinOp::SDiv | BinOp::URem | BinOp::SRem, [_, divisor]) => return divisor == Some(0),
        (BinOp::Add, [Some(a), Some(b)]) => a + b,
        (BinOp::Mul, [Some(a), Some(b)]) => a * b,
        (BinOp::Shl, [Some(a), Some(b)]) => a << b.clamp(0, 63),
        _ => 0,
    };
    exact != i128::from(ty.signed(exact as u64))
}
