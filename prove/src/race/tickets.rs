//! Tickets: `atomicAdd(counter, 1)` gives each thread a number of its own, until the counter has gone all the way round.

use cufix_ir::{AtomicOp, BinOp, Footprint, InstId, Op, Scope, Strength, Ty};

use super::pairs::Pair;
use super::recorder::{Recorder, Setup};
use super::regions::Overlap;
use super::trace::{Ticket, Trace};
use crate::exec::{Context, Overflow, Word};
use crate::logic::{AtomKind, Fact, Level, Range, Subterms};

/// A larger step soon takes the counter all the way round.
const MOST_STEP: u64 = 1 << 12;

impl Recorder<'_> {
    /// `None` unless the counter only rises while the instruction can run.
    pub fn ticket(&mut self, cx: &mut Context, id: InstId, ty: Ty) -> Option<Word> {
        let Setup { regions, slice, overflow, .. } = self.setup;
        let (kernel, provenance) = (regions.kernel, &slice.program.provenance);
        let step_of = |id: InstId| match kernel.inst(id).op {
            Op::Atomic(AtomicOp::Apply(BinOp::Add), own @ Ty::Int(32..), ..) if own == ty => {
                kernel.inst(id).args[1].constant().filter(|step| (1..=MOST_STEP).contains(step))
            }
            _ => None,
        };
        let (step, inst) = (step_of(id).filter(|_| overflow == Overflow::UsuallyAbsent)?, kernel.inst(id));
        let counter = provenance.of(inst.args[0]);
        let may_lower = kernel.insts().any(|(other, inst)| {
            let effects = inst.op.effects();
            let writes = match effects.writes {
                Footprint::Nothing => false,
                Footprint::Bytes { address, .. } => {
                    regions.overlap(&counter, &provenance.of(inst.args[address]), false) != Overlap::Never
                }
                _ => true,
            };
            // A plain store outside the instruction's loops comes before all tickets or after all, or else it races.
            let is_apart = effects.strength == Strength::Plain
                && !kernel.loops.iter().any(|it| it.contains(id.block) && it.contains(other.block));
            writes && step_of(other).is_none() && !is_apart
        });
        if may_lower {
            return None;
        }
        let address = self.unsigned(cx, inst.args[0], Ty::Ptr);
        let value = Word::arbitrary(cx, "ticket", ty, Level::Thread, &[&[address], &self.iterations[..]].concat());
        let symbol = cx.terms.as_atom(value.term).and_then(|atom| cx.terms.symbol_of(atom))?;
        let is_global = counter.only().is_some() && counter.may_be_global(kernel);
        let spans_grid = is_global && matches!(inst.op, Op::Atomic(_, _, Scope::Device, _));
        self.tickets.insert(symbol, Ticket { inst: id, step: step.into(), spans_grid });
        Some(value)
    }
}

impl Trace {
    /// That the two threads' tickets from one counter lie a step apart at least.
    pub fn distinct_tickets(&mut self, subterms: &Subterms, pair: Pair) -> Vec<Fact> {
        let (terms, mut drawn, mut facts) = (&mut self.cx.terms, [Vec::new(), Vec::new()], Vec::new());
        for &atom in &subterms.atoms {
            if let AtomKind::Apply { symbol, second, args } = terms.kind(atom)
                && let Some(&ticket) = self.tickets.get(&symbol).filter(|it| it.spans_grid || pair == Pair::SameBlock)
            {
                drawn[usize::from(second)].push((ticket, args[0], terms.of_atom(atom)));
            }
        }
        for &(ticket, counter, number) in &drawn[0] {
            for &(_, other_counter, other) in drawn[1].iter().filter(|it| it.0.inst == ticket.inst) {
                let gap = terms.sub(number, other);
                let both = [
                    terms.equal(counter, other_counter),
                    terms.within(gap, Range::new(1 - ticket.step, ticket.step - 1)),
                ];
                facts.push(!terms.all(&both));
            }
        }
        self.cx.assumed_no_overflow |= !facts.is_empty();
        facts
    }
}
