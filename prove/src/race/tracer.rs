//! Makes the trace of one case of a launch.
//!
//! Blind spots: what memory holds is mostly unknown, and so is whatever comes from another lane.

use cufix_ir::{BlockId, InstId};

use super::inputs::{Case, Inputs};
use super::recorder::{Recorder, Setup};
use super::regions::Area;
use super::trace::{Access, Action, Trace};
use super::verdict::Reason;
use crate::exec::{Context, Executor, Jump, Overflow, SideConditions, Thread, Trap, Word};
use crate::logic::solver::Solver;
use crate::logic::{Fact, Subterms};

const MOST_WORK: u64 = 6_000_000;
const MOST_EVENTS: usize = 6_000;

/// Traces the case again if the first trace shows that its variables have narrower ranges. The solver gets `budget`.
pub fn trace(setup: Setup, case: &Case, budget: u64) -> Result<Trace, Reason> {
    let mut first = trace_once(setup, case, budget)?;
    let holds = first.holds_throughout();
    let mut narrowed = case.narrowed(&first.inputs, &first.cx.terms, holds);
    let strides = if setup.overflow == Overflow::UsuallyAbsent { unsigned_strides(&first) } else { Vec::new() };
    strides.iter().for_each(|&var| narrowed.make_natural(var));
    let trace = if narrowed == *case { first } else { trace_once(setup, &narrowed, budget)? };
    Ok(Trace { assumed_natural: strides, ..trace })
}

fn trace_once(setup: Setup, case: &Case, budget: u64) -> Result<Trace, Reason> {
    let mut cx = Context::new(setup.overflow, SideConditions::Simplified, Solver { budget, ..Solver::default() });
    let inputs = Inputs::new(&mut cx, setup.regions.kernel, setup.regions.facts, case)?;
    let mut recorder = Recorder::new(setup, inputs);
    recorder.run_kernel(&mut cx)?;
    let Recorder { inputs, events, summaries, loads, loop_values, unrolled_unknown, tickets, .. } = recorder;
    Ok(Trace {
        cx,
        inputs,
        events,
        summaries,
        loads,
        loop_values,
        unrolled_unknown,
        tickets,
        assumed_natural: Vec::new(),
    })
}

/// The variables that multiply an index and are read as unsigned. With the highest bit set they would overflow.
fn unsigned_strides(trace: &Trace) -> Vec<usize> {
    let (terms, mut addresses) = (&trace.cx.terms, Subterms::default());
    for event in &trace.events {
        if let Action::Access(Access { area: Area::Bytes { address, .. }, .. }) = event.action {
            addresses.add_term(terms, address);
        }
    }
    let is_stride = |atom| addresses.products.iter().any(|&product| terms.factors(product).contains(&atom));
    let is_unsigned_stride = |atom| trace.cx.read_unsigned.contains(&atom) && is_stride(atom);
    let vars = &trace.inputs.vars;
    (0..vars.len()).filter(|&var| terms.as_atom(vars[var]).is_some_and(is_unsigned_stride)).collect()
}

impl<'a> Executor<'a> for Recorder<'a> {
    type Value = Word;
    type Error = Reason;

    fn thread(&mut self) -> &mut Thread<'a, Word> {
        &mut self.thread
    }

    fn run_block(&mut self, cx: &mut Context, block: BlockId, guard: Fact) -> Result<(), Reason> {
        let count = self.setup.regions.kernel.block(block).insts.len() as u32;
        if self.setup.lockstep {
            self.record(InstId { block, index: 0 }, Action::Meeting, guard);
        }
        (0..count).for_each(|index| self.run_instruction(cx, InstId { block, index }, guard));
        if cx.terms.work > MOST_WORK || self.events.len() > MOST_EVENTS { Err(Reason::TooLarge) } else { Ok(()) }
    }

    fn may_trap(&mut self, _: &mut Context, block: BlockId, guard: Fact, trap: Trap) {
        let end = InstId { block, index: self.setup.regions.kernel.block(block).insts.len() as u32 };
        self.record(end, Action::Assume(!trap.condition), guard);
    }

    fn run_loop(&mut self, cx: &mut Context, index: usize) -> Result<Vec<Jump<Word>>, Reason> {
        self.unroll_or_summarise(cx, index)
    }
}
