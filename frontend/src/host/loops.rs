//! Loop counters in closed form, as functions of the number of iterations that the loop has finished.

use cufix_ir::{BinOp, Compare, Expr, Math, Pure, Ty, VarKind};

use super::algebra::{self, FALSE, TRUE, as_binary, binary, compare, select};
use super::frames::{At, FrameId};
use super::graph::Graph;
use super::slicer::Slicer;
use crate::llvm::{Opcode, Value};

/// A loop with more iterations than this is not counted.
const MAX_ITERATIONS: u64 = 4096;

/// How many iterations a loop makes that doubles up to a limit, halves down to one, or strips factors of two.
fn shift_count(goes_on: &Expr, iteration: &Expr) -> Option<Expr> {
    let Expr::Op(Pure::Cmp(how, ty), sides) = goes_on else { return None };
    let (how, ty) = (*how, *ty);
    let is_loop_invariant = |value: &Expr| value.vars().is_disjoint(&iteration.vars());
    let shifted = |value: &Expr, ops: &[BinOp]| {
        let (op, start, by) = as_binary(value)?;
        (ops.contains(&op) && is_loop_invariant(start) && *by == algebra::resize(iteration.clone(), Ty::I32, ty))
            .then(|| start.clone())
    };
    let halved = |value: &Expr| shifted(value, &[BinOp::LShr, BinOp::AShr]);
    let length_less = |value: Expr, less: u64| {
        let zeros = algebra::build(Pure::Math(Math::LeadingZeros, ty), vec![value]);
        binary(BinOp::Sub, ty, Expr::Const(u64::from(ty.bits()) - less), zeros)
    };
    let is_strict = matches!(how, Compare::SLt | Compare::ULt);
    let count = match (how, &sides[0], &sides[1]) {
        (Compare::Eq, low, Expr::Const(0)) => match as_binary(low)? {
            (BinOp::And, value, Expr::Const(1)) | (BinOp::URem | BinOp::SRem, value, Expr::Const(2)) => {
                return Some(
                    algebra::build(Pure::Math(Math::TrailingZeros, ty), vec![halved(value)?]).resized(ty, Ty::I32),
                );
            }
            _ => return None,
        },
        (Compare::Ne, value, Expr::Const(0)) => length_less(halved(value)?, 0),
        (Compare::Eq | Compare::Ne, ..) => return None,
        (_, &Expr::Const(floor @ (0 | 1)), value) if is_strict => length_less(halved(value)?, floor),
        (_, value, limit) if is_loop_invariant(limit) => {
            let start = shifted(value, &[BinOp::Shl])?.constant().filter(|start| start.is_power_of_two())?;
            length_less(binary(BinOp::Sub, ty, limit.clone(), Expr::Const(is_strict.into())), start.ilog2().into())
        }
        _ => return None,
    };
    Some(select(Ty::I32, algebra::replace(goes_on, iteration, &FALSE), count.resized(ty, Ty::I32), FALSE))
}

/// The branch that starts an iteration, and the values that decide it. In `a && b` and `a || b` it follows the header.
fn deciding_branch(header: Value) -> Option<(Value, Vec<Value>)> {
    let test_of =
        |block: Value| Some(block.terminator()).filter(|end| end.opcode() == Some(Opcode::LLVMBr))?.condition();
    let (first, arms) = (test_of(header)?, header.terminator().successors());
    for (second, joined) in [(arms[0], arms[1]), (arms[1], arms[0])] {
        if second.terminator().successors() == [joined]
            && let Some(phi) = test_of(joined).filter(|it| it.opcode() == Some(Opcode::LLVMPHI) && it.block() == joined)
            && let [(a, _), (b, _)] = phi.incoming()[..]
        {
            return Some((joined.terminator(), vec![first, a, b]));
        }
    }
    Some((header.terminator(), vec![first]))
}

impl Slicer<'_> {
    /// A variable that each iteration adds to, doubles or halves, in closed form.
    pub(super) fn counter(&mut self, frame: FrameId, graph: &Graph, phi: Value, ty: Ty) -> Option<Expr> {
        let (start, next) = (self.value(frame, graph.only_incoming(phi, false)?), graph.only_incoming(phi, true));
        if next == Some(phi) {
            return Some(start);
        }
        let closed = next.and_then(|next| match ty {
            Ty::Ptr => self.carried(frame, graph, phi, &start, next),
            _ => self.closed_form(frame, graph, phi, (&start, next), ty),
        });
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
        self.is_loop_invariant(frame, step, &|block| graph.number(block).is_some_and(|at| inside.contains(&at)), None)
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
        let iteration = self.iteration(frame, phi, matches!(op, BinOp::Add | BinOp::Sub));
        let total = binary(BinOp::Mul, ty, algebra::resize(iteration, Ty::I32, ty), each);
        let applied = |to: Expr| binary(op, ty, to, total.clone());
        if opcode != LLVMSDiv {
            return Some(applied(start.clone()));
        }
        let negated = |value| binary(BinOp::Sub, ty, FALSE, value);
        let is_negative = compare(Compare::SLt, ty, start.clone(), FALSE);
        Some(select(ty, is_negative, negated(applied(negated(start.clone()))), applied(start.clone())))
    }

    /// How many iterations the loop of this counter has finished.
    pub(super) fn iteration(&mut self, frame: FrameId, phi: Value, is_linear: bool) -> Expr {
        if let Some((_, iteration)) = self.iterations.iter().find(|(header, _)| *header == (frame, phi.block())) {
            if let Expr::Var(var) = iteration
                && is_linear
                && self.unknowns[var.index()].var.name == "iteration"
            {
                self.unknowns[var.index()].var.name = phi.name().split('.').next().unwrap_or_default().to_owned();
            }
            return iteration.clone();
        }
        let iteration = self.fresh(&if is_linear { phi.name() } else { "iteration".to_owned() }, Ty::I32);
        self.iterations.push(((frame, phi.block()), iteration.clone()));
        iteration
    }

    /// Whether a value is the same in every iteration, apart from what it takes from the phis of `header`.
    pub(super) fn is_loop_invariant(
        &mut self,
        frame: FrameId,
        value: Value,
        in_loop: &impl Fn(Value) -> bool,
        header: Option<Value>,
    ) -> bool {
        use Opcode::*;
        if !value.is_instruction() || !in_loop(value.block()) {
            return true;
        }
        match value.opcode() {
            Some(LLVMPHI) => Some(value.block()) == header,
            Some(LLVMLoad | LLVMCall | LLVMInvoke) => self.value(frame, value).constant().is_some(),
            _ => value.operands().into_iter().all(|operand| self.is_loop_invariant(frame, operand, in_loop, header)),
        }
    }

    /// Limits the iteration of each loop that was met, by the test at its head.
    pub fn bound_loops(&mut self, launch: At) {
        let mut done = 0;
        while let Some(((frame, header), iteration)) = self.iterations.get(done).cloned() {
            done += 1;
            let Expr::Var(var) = iteration else { continue };
            let goes_on = self.loop_test(frame, header, &iteration).unwrap_or(TRUE);
            let in_iteration = |number: Expr| algebra::replace(&goes_on, &iteration, &number);
            let only_counts = goes_on.vars().into_iter().eq([var]);
            let last =
                (0..MAX_ITERATIONS).take_while(|_| only_counts).find(|&at| in_iteration(Expr::Const(at)) == FALSE);
            if let Some(count) = last.map(Expr::Const).or_else(|| shift_count(&goes_on, &iteration))
                && self.has_run_out((frame, header), launch)
            {
                self.axioms.push((Expr::compare(Compare::Eq, Ty::I32, iteration, count), header.terminator()));
                continue;
            }
            // After 64 shifts nothing changes any more, so a loop that ends has ended by then.
            let unshifted = algebra::rewrite(&goes_on, &|part| {
                matches!(algebra::as_binary(part), Some((BinOp::Shl | BinOp::LShr | BinOp::AShr, _, by)) if by.vars().contains(&var))
                    .then(|| algebra::replace(part, &iteration, &FALSE))
            });
            let only_shifts = goes_on.vars().contains(&var) && !unshifted.vars().contains(&var);
            match last.or(only_shifts.then_some(64)) {
                Some(last) => self.unknowns[var.index()].var.kind = VarKind::Choice(last + 1),
                None => {
                    self.axioms.push((compare(Compare::SLe, Ty::I32, FALSE, iteration.clone()), header.terminator()))
                }
            }
            if only_shifts && last.is_none() {
                let went_on = in_iteration(binary(BinOp::Sub, Ty::I32, iteration.clone(), Expr::Const(1)));
                let is_first = compare(Compare::Eq, Ty::I32, iteration.clone(), FALSE);
                self.axioms.push((algebra::or(is_first, went_on), header.terminator()));
            }
        }
    }

    /// Whether the launch comes after the loop, and only the test at its head can have ended it.
    fn has_run_out(&self, (frame, header): At, launch: At) -> bool {
        let graph = self.program.graph(header.terminator().function());
        let Some(head) = graph.number(header) else { return false };
        let inside = graph.loop_of(head);
        let mut calls = std::iter::successors(Some(launch), |at| self.frame(at.0).caller);
        let is_inside =
            |(of, inst): At| of == frame && graph.number(inst.block()).is_some_and(|at| inside.contains(&at));
        let is_fatal = |block: usize| {
            graph.blocks[block].terminator().opcode() == Some(Opcode::LLVMUnreachable)
                && calls.clone().all(|(_, inst)| inst.block() != graph.blocks[block])
        };
        let mut onward = inside.iter().filter(|&&block| block != head).flat_map(|&block| &graph.successors[block]);
        onward.all(|&to| inside.contains(&to) || is_fatal(to)) && !calls.any(is_inside)
    }

    /// The condition on which the loop's head starts an iteration, if only `iteration` makes it change.
    fn loop_test(&mut self, frame: FrameId, header: Value, iteration: &Expr) -> Option<Expr> {
        let graph = self.program.graph(header.terminator().function());
        let inside = graph.loop_of(graph.number(header)?);
        let in_loop = |block| graph.number(block).is_some_and(|at| inside.contains(&at));
        let (end, operands) = deciding_branch(header)?;
        operands.into_iter().all(|it| self.is_loop_invariant(frame, it, &in_loop, Some(header))).then_some(())?;
        let test = end.condition()?;
        let test = self.value(frame, test);
        for phi in header.phis() {
            let Some(Some(value)) = self.values.get(&(frame, phi)) else { continue };
            if !value.vars().is_superset(&iteration.vars()) && !value.vars().is_disjoint(&test.vars()) {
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

#[cfg(test)]
mod tests {
    use cufix_ir::VarId;

    use super::*;

    #[test]
    fn shift_counts_match_the_loops() {
        let (iteration, n) = (Expr::Var(VarId(0)), Expr::Var(VarId(1)));
        let shift = |op, start: &Expr| binary(op, Ty::I32, start.clone(), iteration.clone());
        let lowest = binary(BinOp::And, Ty::I32, shift(BinOp::LShr, &n), TRUE);
        let tests = [
            compare(Compare::SLt, Ty::I32, shift(BinOp::Shl, &Expr::Const(4)), n.clone()),
            compare(Compare::ULe, Ty::I32, shift(BinOp::Shl, &TRUE), n.clone()),
            compare(Compare::SLt, Ty::I32, TRUE, shift(BinOp::AShr, &n)),
            compare(Compare::Ne, Ty::I32, shift(BinOp::LShr, &n), FALSE),
            compare(Compare::Eq, Ty::I32, lowest, FALSE),
        ];
        for goes_on in tests {
            let count = shift_count(&goes_on, &iteration).unwrap();
            for n in 1..300 {
                assert_eq!(
                    (0..).find(|&iteration| goes_on.eval(&[iteration, n]) == 0),
                    Some(count.eval(&[0, n])),
                    "{goes_on:?}"
                );
            }
        }
    }
}
