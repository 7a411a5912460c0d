//! A closer look at memory, for the small arrays that describe a tensor map or a cluster: writes that constants rule
//! out are dropped, and a short loop whose course is constant is run.

use cufix_ir::{Expr, Ty};
use rustc_hash::FxHashSet;

use super::algebra::FALSE;
use super::cell::{Cell, Source};
use super::frames::{At, FrameId};
use super::graph::Graph;
use super::pointers::split_constant;
use super::slicer::Slicer;
use super::unknowns::Class;
use crate::llvm::{Opcode, Value};

/// The blocks that one run of a loop may pass through.
const MAX_BLOCKS: usize = 200;

/// One run of a loop.
struct Run<'a> {
    graph: &'a Graph,
    header: usize,
    body: FxHashSet<usize>,
    /// The jump into the loop.
    entry: At,
    /// Each address with the type and value that were stored, the latest last.
    stores: Vec<(Expr, Ty, Expr)>,
}

impl Slicer<'_> {
    pub(super) fn drop_dead_writes(&mut self, sources: &mut Vec<Source>) {
        if sources.len() > 1 {
            sources.retain(|source| source.at().is_none_or(|at| self.conditions(at).iter().all(|it| it.0 != FALSE)));
        }
    }

    /// What the cell holds at `at`, if a loop that can be run was the last to write it.
    pub(super) fn after_loop(&mut self, at: At, cell: &Cell, sources: &[Source]) -> Option<Expr> {
        sources.iter().filter_map(Source::at).find_map(|(frame, write)| {
            let graph = self.program.graph(write.function());
            let block = graph.number(write.block()).filter(|&block| graph.is_reducible && graph.repeats(block))?;
            let header =
                graph.dominators(block).find(|&it| graph.is_header(it) && graph.loop_of(it).contains(&block))?;
            let body = graph.loop_of(header);
            let [&outside] = Vec::from_iter(graph.predecessors[header].iter().filter(|it| !body.contains(it)))[..]
            else {
                return None;
            };
            let entry = (frame, graph.blocks[outside].terminator());
            let is_inside = |at: At| at.0 == frame && graph.number(at.1.block()).is_some_and(|it| body.contains(&it));
            let is_after = !is_inside(at) && !self.stack(at.0).into_iter().any(|(call, _)| is_inside(call));
            (is_after && self.sources(at, cell, Some(entry))?.iter().all(|it| it.at().is_some_and(is_inside)))
                .then_some(())?;

            // The loop's instructions take one iteration's values after another, and then get back their own.
            let insts = Vec::from_iter(body.iter().flat_map(|&it| &graph.insts[it]).map(|&inst| (frame, inst)));
            let saved = Vec::from_iter(insts.iter().filter_map(|at| self.values.remove_entry(at)));
            let mut run = Run { graph: &graph, header, body, entry, stores: Vec::new() };
            let value = self.run(&mut run).and_then(|()| self.read_in(&run, &cell.address, cell.ty));
            insts.iter().for_each(|at| _ = self.values.remove(at));
            self.values.extend(saved);
            value
        })
    }

    fn run(&mut self, run: &mut Run) -> Option<()> {
        let (frame, graph) = (run.entry.0, run.graph);
        let effects = self.summaries.effects(run.entry.1.function());
        let (mut from, mut block) = (run.entry.1.block(), run.header);
        for _ in 0..MAX_BLOCKS {
            effects[block].iter().all(|effect| effect.inst.opcode() == Some(Opcode::LLVMStore)).then_some(())?;
            let mut arriving = Vec::new();
            for phi in graph.blocks[block].phis() {
                let (value, _) = phi.incoming().into_iter().find(|&(_, source)| source == from)?;
                arriving.push(((frame, phi), Some(self.value(frame, value))));
            }
            let phis = arriving.len();
            self.values.extend(arriving);
            graph.insts[block][phis..].iter().try_for_each(|&inst| self.step(run, inst))?;
            (from, block) = (graph.blocks[block], graph.number(self.successor(frame, graph.blocks[block])?)?);
            if !run.body.contains(&block) {
                return Some(());
            }
        }
        None
    }

    fn step(&mut self, run: &mut Run, inst: Value) -> Option<()> {
        let frame = run.entry.0;
        self.values.remove(&(frame, inst));
        match inst.opcode()? {
            Opcode::LLVMStore => {
                let [value, address] = [0, 1].map(|index| self.value(frame, inst.operand(index)));
                run.stores.push((address, inst.operand(0).ty().scalar()?, value));
            }
            Opcode::LLVMLoad => {
                let address = self.value(frame, inst.operand(0));
                let value = self.read_in(run, &address, inst.ty().scalar().filter(|_| !inst.is_volatile())?)?;
                self.values.insert((frame, inst), Some(value));
            }
            _ if inst.ty().scalar().is_some() => _ = self.value(frame, inst),
            _ => {}
        }
        Some(())
    }

    /// An `assert` is taken to hold.
    fn successor(&mut self, frame: FrameId, block: Value) -> Option<Value> {
        let end = Some(block.terminator()).filter(|end| end.opcode() == Some(Opcode::LLVMBr))?;
        let goes_on = |to: &Value| to.terminator().opcode() != Some(Opcode::LLVMUnreachable);
        match Vec::from_iter(end.successors().into_iter().filter(goes_on))[..] {
            [only] => Some(only),
            [yes, no] => Some(if self.value(frame, end.condition()?).constant()? != 0 { yes } else { no }),
            _ => None,
        }
    }

    fn read_in(&mut self, run: &Run, address: &Expr, ty: Ty) -> Option<Expr> {
        let is_variable = |base: &Expr| matches!(base, Expr::Var(var) if matches!(self.class(*var), Class::Symbol(_)));
        let (base, offset) = split_constant(address);
        for (written, stored, value) in run.stores.iter().rev() {
            let (other, start) = split_constant(written);
            if (written, *stored) == (address, ty) {
                return Some(value.clone());
            }
            let distance = offset.wrapping_sub(start);
            let is_beside = distance >= stored.bytes().into() || distance <= -i64::from(ty.bytes());
            (if base == other { is_beside } else { is_variable(base) && is_variable(other) }).then_some(())?;
        }
        Some(self.load(run.entry, address, ty, ""))
    }
}
