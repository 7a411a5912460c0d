//! Values that depend on the path taken: merges, loop counters, and the conditions on the way to a call.
//!
//! With its loops cut out, a run from a block's dominator to the block is a path that only goes forward
//! and takes each branch as it was last taken. So forward edges are enough to describe it.

use cufix_ir::{BinOp, Compare, Expr, Ty, VarKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::algebra::{self, FALSE, TRUE, binary, compare, select};
use super::graph::Graph;
use super::slicer::{At, FrameId, MAX_SIZE, Origin, Slicer, word};
use crate::llvm::{Kind, Opcode, Value};

/// A loop with more rounds than this is not counted.
const MAX_ROUNDS: u64 = 4096;

impl Slicer<'_> {
    pub(super) fn phi(&mut self, frame: FrameId, phi: Value, ty: Ty) -> Option<Expr> {
        let graph = self.program.graph(phi.function());
        let block = graph.number(phi.block())?;
        let incoming: Vec<(Value, usize)> =
            phi.incoming().into_iter().filter_map(|(value, from)| Some((value, graph.number(from)?))).collect();
        if graph.is_header(block) {
            return self.counter(frame, &graph, phi, &incoming, ty);
        }
        let is_set = |value: &Value| !matches!(value.kind(), Kind::LLVMUndefValueValueKind | Kind::LLVMPoisonValueKind);
        let arriving: Vec<(usize, Expr)> = incoming
            .iter()
            .filter(|(value, _)| is_set(value))
            .map(|&(value, from)| (from, self.value(frame, value)))
            .collect();
        let by_edge = arriving.iter().cloned().collect();
        self.decide(frame, &graph, block, word(ty), &by_edge, None)
            .or_else(|| self.choose(&phi.name(), ty, arriving.into_iter().map(|(_, value)| value).collect()))
    }

    /// Any one of these values.
    pub(super) fn choose(&mut self, name: &str, ty: Ty, values: Vec<Expr>) -> Option<Expr> {
        let mut seen = FxHashSet::default();
        let mut values: Vec<Expr> = values.into_iter().filter(|value| seen.insert(value.clone())).collect();
        let which = self.declare(name, Ty::I32, VarKind::Choice(values.len() as u64), Origin::Number);
        let last = values.pop()?;
        Some(values.into_iter().enumerate().rev().fold(last, |rest, (index, value)| {
            select(word(ty), compare(Compare::Eq, Ty::I32, which.clone(), Expr::Const(index as u64)), value, rest)
        }))
    }

    /// The value that arrives at `target` from its dominator. Paths that miss it give `missed`, or do not count.
    fn decide(
        &mut self,
        frame: FrameId,
        graph: &Graph,
        target: usize,
        ty: Ty,
        by_edge: &FxHashMap<usize, Expr>,
        missed: Option<Expr>,
    ) -> Option<Expr> {
        let start = graph.dominator[target];
        let mut from: FxHashMap<usize, Expr> = FxHashMap::default();
        for block in (start..target).rev() {
            let arm = |&to: &usize| if to == target { by_edge.get(&block) } else { from.get(&to) }.cloned();
            let mut arms: Vec<Option<Expr>> = graph.successors[block].iter().map(arm).collect();
            if arms.iter().all(Option::is_none) {
                continue;
            }
            arms.iter_mut().filter(|arm| arm.is_none()).for_each(|arm| arm.clone_from(&missed));
            let end = graph.blocks[block].terminator();
            // A switch's default comes first, and a branch's `else` last.
            let mut live: Vec<(usize, Expr)> =
                arms.into_iter().enumerate().filter_map(|(at, arm)| Some((at, arm?))).collect();
            let is_switch = end.opcode() == Some(Opcode::LLVMSwitch);
            let (_, mut value) = live.remove(if is_switch { 0 } else { live.len() - 1 });
            let otherwise = value.clone();
            for (at, arm) in live.into_iter().rev().filter(|(_, arm)| *arm != otherwise) {
                let condition = match end.opcode()? {
                    Opcode::LLVMBr => self.value(frame, end.condition()?),
                    Opcode::LLVMSwitch => {
                        let (tested, case) = (end.operand(0), Expr::Const(end.case_values()[at - 1]));
                        compare(Compare::Eq, tested.ty().scalar()?, self.value(frame, tested), case)
                    }
                    _ => return None,
                };
                value = select(ty, condition, arm, value);
            }
            from.insert(block, Some(value).filter(|value| value.size() <= MAX_SIZE)?);
        }
        from.remove(&start)
    }

    /// What holds whenever the instruction runs, in its own call and those round it. Each comes with its branch.
    pub fn conditions(&mut self, at: At) -> Vec<(Expr, Value)> {
        let (mut found, mut next) = (Vec::new(), Some(at));
        while let Some((frame, inst)) = next {
            let graph = self.program.graph(inst.function());
            for block in graph.dominators(graph.number(inst.block()).unwrap_or(0)).filter(|&block| block != 0) {
                let by_edge = graph.predecessors[block].iter().map(|&from| (from, TRUE)).collect();
                let reached = self.decide(frame, &graph, block, Ty::BOOL, &by_edge, Some(FALSE)).unwrap_or(TRUE);
                let branch = graph.blocks[graph.dominator[block]].terminator();
                found.extend(algebra::conjuncts(&reached).into_iter().map(|condition| (condition, branch)));
            }
            next = self.frame(frame).caller;
        }
        found
    }

    /// A variable that each round adds to, doubles or halves, in closed form.
    fn counter(
        &mut self,
        frame: FrameId,
        graph: &Graph,
        phi: Value,
        incoming: &[(Value, usize)],
        ty: Ty,
    ) -> Option<Expr> {
        let header = graph.number(phi.block())?;
        let only = |backward: bool| {
            let mut values = incoming.iter().filter(|(_, from)| (*from >= header) == backward).map(|(value, _)| *value);
            values.next().filter(|&first| values.all(|other| other == first))
        };
        let (start, next) = (self.value(frame, only(false)?), only(true));
        if next == Some(phi) {
            return Some(start);
        }
        let closed = next.and_then(|next| self.closed_form(frame, graph, phi, (&start, next), ty));
        Some(closed.unwrap_or_else(|| {
            let unknown = self.fresh(&phi.name(), ty);
            self.newest().var.hint = start.constant();
            unknown
        }))
    }

    fn closed_form(
        &mut self,
        frame: FrameId,
        graph: &Graph,
        phi: Value,
        (start, next): (&Expr, Value),
        ty: Ty,
    ) -> Option<Expr> {
        use Opcode::*;
        let (opcode, Ty::Int(2..)) = (next.opcode()?, ty) else { return None };
        let step = match (opcode, &next.operands()[..]) {
            (LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMLShr | LLVMAShr | LLVMUDiv | LLVMSDiv, &[a, b])
                if a == phi =>
            {
                b
            }
            (LLVMAdd | LLVMMul, &[a, b]) if b == phi => a,
            _ => return None,
        };
        let inside = graph.loop_of(graph.number(phi.block())?);
        self.is_steady(frame, step, &|block| graph.number(block).is_some_and(|at| inside.contains(&at)), None)
            .then_some(())?;
        let step = self.value(frame, step);
        let bits = || {
            step.constant().filter(|factor| factor.is_power_of_two()).map(|factor| Expr::Const(factor.ilog2().into()))
        };
        let (op, each) = match opcode {
            LLVMAdd => (BinOp::Add, step),
            LLVMSub => (BinOp::Sub, step),
            LLVMShl => (BinOp::Shl, step),
            LLVMLShr => (BinOp::LShr, step),
            LLVMAShr => (BinOp::AShr, step),
            LLVMMul => (BinOp::Shl, bits()?),
            _ => (BinOp::LShr, bits()?),
        };
        let round = self.round(frame, phi, matches!(op, BinOp::Add | BinOp::Sub));
        let total = binary(BinOp::Mul, ty, algebra::resize(round, Ty::I32, ty), each);
        let applied = |to: Expr| binary(op, ty, to, total.clone());
        if opcode != LLVMSDiv {
            return Some(applied(start.clone()));
        }
        let negated = |value| binary(BinOp::Sub, ty, FALSE, value);
        let is_negative = compare(Compare::SLt, ty, start.clone(), FALSE);
        Some(select(ty, is_negative, negated(applied(negated(start.clone()))), applied(start.clone())))
    }

    /// How many rounds the loop of this counter has finished.
    fn round(&mut self, frame: FrameId, phi: Value, is_linear: bool) -> Expr {
        if let Some((_, round)) = self.rounds.iter().find(|(header, _)| *header == (frame, phi.block())) {
            return round.clone();
        }
        let round = self.fresh(&if is_linear { phi.name() } else { "round".to_owned() }, Ty::I32);
        self.rounds.push(((frame, phi.block()), round.clone()));
        round
    }

    /// Whether a value is the same in every round, apart from what it takes from the phis of `header`.
    fn is_steady(
        &mut self,
        frame: FrameId,
        value: Value,
        in_loop: &impl Fn(Value) -> bool,
        header: Option<Value>,
    ) -> bool {
        use Opcode::*;
        if value.kind() != Kind::LLVMInstructionValueKind || !in_loop(value.block()) {
            return true;
        }
        match value.opcode() {
            Some(LLVMPHI) => Some(value.block()) == header,
            Some(LLVMLoad | LLVMCall | LLVMInvoke) => self.value(frame, value).constant().is_some(),
            _ => value.operands().into_iter().all(|operand| self.is_steady(frame, operand, in_loop, header)),
        }
    }

    /// Limits the round of each loop that was met, by the test at its head.
    pub fn bound_loops(&mut self) {
        let mut done = 0;
        while let Some(((frame, header), round)) = self.rounds.get(done).cloned() {
            done += 1;
            let Expr::Var(var) = round else { continue };
            let goes_on = self.loop_test(frame, header, &round).unwrap_or(TRUE);
            let in_round = |round_number: Expr| algebra::replace(&goes_on, &round, &round_number);
            let only_counts = goes_on.vars().into_iter().eq([var]);
            let last = (0..MAX_ROUNDS).take_while(|_| only_counts).find(|&at| in_round(Expr::Const(at)) == FALSE);
            // After 64 shifts nothing changes any more, so a loop that ends has ended by then.
            let unshifted = algebra::rewrite(&goes_on, &|part| {
                matches!(algebra::as_binary(part), Some((BinOp::Shl | BinOp::LShr | BinOp::AShr, _, by)) if by.vars().contains(&var))
                    .then(|| algebra::replace(part, &round, &FALSE))
            });
            let only_shifts = goes_on.vars().contains(&var) && !unshifted.vars().contains(&var);
            match last.or(only_shifts.then_some(64)) {
                Some(last) => self.unknowns[var.index()].var.kind = VarKind::Choice(last + 1),
                None => self.axioms.push((compare(Compare::SLe, Ty::I32, FALSE, round.clone()), header.terminator())),
            }
            if only_shifts && last.is_none() {
                let went_on = in_round(binary(BinOp::Sub, Ty::I32, round.clone(), Expr::Const(1)));
                let is_first = compare(Compare::Eq, Ty::I32, round.clone(), FALSE);
                self.axioms.push((algebra::or(is_first, went_on), header.terminator()));
            }
        }
    }

    /// The condition on which the loop's head starts a round, if only `round` makes it change.
    fn loop_test(&mut self, frame: FrameId, header: Value, round: &Expr) -> Option<Expr> {
        let (end, graph) = (header.terminator(), self.program.graph(header.terminator().function()));
        let test = (end.opcode() == Some(Opcode::LLVMBr)).then(|| end.condition())??;
        let inside = graph.loop_of(graph.number(header)?);
        let in_loop = |block| graph.number(block).is_some_and(|at| inside.contains(&at));
        self.is_steady(frame, test, &in_loop, Some(header)).then_some(())?;
        let test = self.value(frame, test);
        for phi in header.phis() {
            let Some(Some(value)) = self.values.get(&(frame, phi)) else { continue };
            if !value.vars().is_superset(&round.vars()) && !value.vars().is_disjoint(&test.vars()) {
                return None;
            }
        }
        match end.successors().into_iter().map(in_loop).collect::<Vec<_>>()[..] {
            [true, false] => Some(test),
            [false, true] => Some(algebra::not(test)),
            _ => None,
        }
    }
}
