//! Pointers that a loop carries from iteration to iteration: those that advance, and those that are swapped.

use cufix_ir::{BinOp, Cast, Compare, Expr, Pure, Ty, VarKind};
use rustc_hash::FxHashMap;

use super::algebra::{self, binary, compare, select};
use super::frames::FrameId;
use super::graph::Graph;
use super::slicer::Slicer;
use super::unknowns::Class;
use crate::llvm::{Opcode, Value};

/// Pointers that take longer than this to come back to an earlier state are not followed.
const MAX_ROTATIONS: usize = 8;

impl Slicer<'_> {
    /// The value of a pointer at the head of its loop, which the last iteration leaves in `next`.
    pub(super) fn carried(
        &mut self,
        frame: FrameId,
        graph: &Graph,
        phi: Value,
        start: &Expr,
        next: Value,
    ) -> Option<Expr> {
        if next.opcode() != Some(Opcode::LLVMGetElementPtr) || next.operand(0) != phi {
            return self.rotated(frame, graph, phi);
        }
        let inside = graph.loop_of(graph.number(phi.block())?);
        let in_loop = |block| graph.number(block).is_some_and(|at| inside.contains(&at));
        let (fixed, varying) = self.program.layout.offsets(next);
        let mut step = Expr::Const(fixed as u64);
        for (index, scale) in varying {
            let index = match self.is_loop_invariant(frame, index, &in_loop, None) {
                true => algebra::build(
                    Pure::Cast(Cast::Signed, index.ty().scalar()?, Ty::I64),
                    vec![self.value(frame, index)],
                ),
                // It stays in its buffer all the same.
                false => return Some(binary(BinOp::Add, Ty::I64, start.clone(), self.fresh("offset", Ty::I64))),
            };
            step = binary(BinOp::Add, Ty::I64, step, binary(BinOp::Mul, Ty::I64, index, Expr::Const(scale as u64)));
        }
        let iteration = algebra::resize(self.iteration(frame, phi, false), Ty::I32, Ty::I64);
        Some(binary(BinOp::Add, Ty::I64, start.clone(), binary(BinOp::Mul, Ty::I64, iteration, step)))
    }

    /// Plays the iterations of the pointers that each take another's value, or a fixed one, until they repeat.
    fn rotated(&mut self, frame: FrameId, graph: &Graph, phi: Value) -> Option<Expr> {
        let header = phi.block();
        let inside = graph.loop_of(graph.number(header)?);
        let pointers = header.phis().filter(|it| it.ty().scalar() == Some(Ty::Ptr));
        let mut moves: Vec<(Value, Value, Value)> = pointers
            .filter_map(|it| Some((it, graph.only_incoming(it, false)?, graph.only_incoming(it, true)?)))
            .collect();
        let is_carried = |value: Value| value.opcode() == Some(Opcode::LLVMPHI) && value.block() == header;
        moves.retain(|&(_, _, next)| {
            is_carried(next)
                || !next.is_instruction()
                || graph.number(next.block()).is_some_and(|at| !inside.contains(&at))
        });
        let takes_other =
            |moves: &[(Value, Value, Value)], next| is_carried(next) && moves.iter().all(|it| it.0 != next);
        while let Some(stray) = moves.iter().position(|&(.., next)| takes_other(&moves, next)) {
            moves.remove(stray);
        }
        let own = moves.iter().position(|it| it.0 == phi)?;

        let mut states: Vec<Vec<Value>> = vec![moves.iter().map(|&(_, start, _)| start).collect()];
        let again = loop {
            let now: FxHashMap<Value, Value> =
                moves.iter().map(|it| it.0).zip(states.last()?.iter().copied()).collect();
            let then: Vec<Value> = moves.iter().map(|(.., next)| *now.get(next).unwrap_or(next)).collect();
            match states.iter().position(|state| *state == then) {
                Some(again) => break again as u64,
                None if states.len() == MAX_ROTATIONS => return None,
                None => states.push(then),
            }
        };
        let rotation = self.rotation(frame, phi, again, states.len() as u64);
        let mut values: Vec<Expr> = states.iter().map(|state| self.value(frame, state[own])).collect();
        let last = values.pop()?;
        Some(values.into_iter().enumerate().rev().fold(last, |rest, (index, value)| {
            select(Ty::I64, compare(Compare::Eq, Ty::I32, rotation.clone(), Expr::Const(index as u64)), value, rest)
        }))
    }

    /// Which of `count` states the loop is in. After the last comes the one numbered `again`.
    fn rotation(&mut self, frame: FrameId, phi: Value, again: u64, count: u64) -> Expr {
        if let Some(known) = self.rotations.get(&(frame, phi.block())) {
            return known.clone();
        }
        let rotation = self.declare("rotation", Ty::I32, VarKind::Choice(count), Class::Number);
        let (iteration, first) = (self.iteration(frame, phi, false), Expr::Const(again));
        let since = binary(BinOp::Sub, Ty::I32, iteration.clone(), first.clone());
        let cycled = binary(BinOp::URem, Ty::I32, since, Expr::Const(count - again));
        let is_early = compare(Compare::ULt, Ty::I32, iteration.clone(), first.clone());
        let state = select(Ty::I32, is_early, iteration, binary(BinOp::Add, Ty::I32, cycled, first));
        self.likely.push(compare(Compare::Eq, Ty::I32, rotation.clone(), state));
        self.rotations.insert((frame, phi.block()), rotation.clone());
        rotation
    }
}
