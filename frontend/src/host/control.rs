//! Values that depend on the path taken: merges, and the conditions on the way to a call.
//!
//! With its loops cut out, a run from a block's dominator to the block is a path that only goes forward
//! and takes each branch as it was last taken. So forward edges are enough to describe it.

use cufix_ir::{Compare, Expr, Ty, VarKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::algebra::{self, FALSE, TRUE, compare, select};
use super::frames::{At, FrameId};
use super::graph::Graph;
use super::slicer::{MAX_SIZE, Slicer, word};
use super::unknowns::Class;
use crate::llvm::{Kind, Opcode, Value};

impl Slicer<'_> {
    pub(super) fn phi(&mut self, frame: FrameId, phi: Value, ty: Ty) -> Option<Expr> {
        let graph = self.program.graph(phi.function());
        let block = graph.number(phi.block()).filter(|_| graph.is_reducible)?;
        if graph.is_header(block) {
            return self.counter(frame, &graph, phi, ty);
        }
        let incoming: Vec<(Value, usize)> =
            phi.incoming().into_iter().filter_map(|(value, from)| Some((value, graph.number(from)?))).collect();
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

    /// An unknown condition: that a block ran, or that a call came back without an exception.
    pub(super) fn happened(&mut self, event: At) -> Expr {
        if !self.events.contains_key(&event) {
            let unknown = self.fresh("", Ty::BOOL);
            self.events.insert(event, unknown);
        }
        self.events[&event].clone()
    }

    /// An instruction and the calls that lead to it, innermost first.
    fn path(&self, at: At) -> impl Iterator<Item = Value> {
        std::iter::successors(Some(at), |at| self.frame(at.0).caller).map(|(_, inst)| inst)
    }

    /// Whether an instruction can run twice in one call of the outermost function.
    pub(super) fn repeats(&self, at: At) -> bool {
        self.path(at).any(|inst| {
            let graph = self.program.graph(inst.function());
            graph.number(inst.block()).is_some_and(|block| graph.repeats(block))
        })
    }

    /// Sorts instructions that do not repeat in the order in which they run.
    pub(super) fn order(&self, at: At) -> Vec<Option<(usize, usize)>> {
        let mut order: Vec<_> = self.path(at).map(|inst| self.program.graph(inst.function()).position(inst)).collect();
        order.reverse();
        order
    }

    /// Any one of these values.
    pub(super) fn choose(&mut self, name: &str, ty: Ty, values: Vec<Expr>) -> Option<Expr> {
        let mut seen = FxHashSet::default();
        let mut values: Vec<Expr> = values.into_iter().filter(|value| seen.insert(value.clone())).collect();
        let which = self.declare(name, Ty::I32, VarKind::Choice(values.len() as u64), Class::Number);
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
                    Opcode::LLVMInvoke => self.happened((frame, end)),
                    _ => return None,
                };
                value = select(ty, condition, arm, value);
            }
            from.insert(block, Some(value).filter(|value| value.size() <= MAX_SIZE)?);
        }
        from.remove(&start)
    }

    /// What holds whenever the instruction runs, in its own call and those around it. Each comes with its branch.
    pub fn conditions(&mut self, at: At) -> Vec<(Expr, Value)> {
        let (mut found, mut next) = (Vec::new(), Some(at));
        while let Some((frame, inst)) = next {
            let graph = self.program.graph(inst.function());
            for block in graph
                .dominators(graph.number(inst.block()).unwrap_or(0))
                .filter(|&block| block != 0 && graph.is_reducible)
            {
                let by_edge = graph.predecessors[block].iter().map(|&from| (from, TRUE)).collect();
                let reached = self.decide(frame, &graph, block, Ty::BOOL, &by_edge, Some(FALSE)).unwrap_or(TRUE);
                let branch = graph.blocks[graph.dominator[block]].terminator();
                found.extend(algebra::conjuncts(&reached).into_iter().map(|condition| (condition, branch)));
            }
            next = self.frame(frame).caller;
        }
        found
    }
}
