//! Loops: unrolled when a value halves or doubles, else run once for an arbitrary round.
//!
//! A trial run, with a symbol for each carried value, shows how each one changes. One that gains the same step each
//! round is `start + round * step`, and values that repeat after two rounds go by the round's parity. Any other is
//! unknown, but equal in threads for which all that it depends on is equal.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::{BlockId, Reg};

use super::{Arrival, Summary, Walker};
use crate::term::{Bounds, Contents, Fact, FactKind, Level, Range, Symbol, Term};
use crate::word::{Word, default_sign, range_of};

const MOST_UNROLLED: usize = 34;
const MOST_UNROLLED_EVENTS: usize = 1_500;
const LONG_LOOP: i128 = 256;
const MOST_ROUNDS: i128 = 1 << 62;

#[derive(Clone, Copy)]
enum Change {
    Steps {
        by: Term,
        is_exact: bool,
    },
    /// With the value in odd rounds.
    Alternates(Word),
    Unknown(Level),
}

struct Carried {
    reg: Reg,
    start: Word,
    change: Change,
}

struct Plan {
    carried: Vec<Carried>,
    worth_unrolling: bool,
    last_round: i128,
    /// A round that every thread is known to reach.
    sure_round: i128,
}

/// One run of a loop's body.
struct Round {
    /// The way to the next round.
    next: Arrival,
    exits: Vec<Exit>,
}

type Exit = (BlockId, Arrival);

impl Walker<'_> {
    pub(super) fn run_loop(&mut self, index: usize, guard: Fact) -> Result<Vec<Exit>, String> {
        let outside = self.context;
        let entered = self.trace.words.terms.all(&[outside, guard]);
        let mark = (self.trace.events.len(), self.trace.summaries.len());
        self.context = entered;
        let plan = self.plan(index)?;
        self.forget(mark);
        let unrolled = if plan.worth_unrolling { self.unroll(index, &plan, entered)? } else { None };
        let exits = match unrolled {
            Some(exits) => exits,
            None => self.summarise(index, plan, entered, mark)?,
        };
        self.context = outside;
        Ok(self.leave(index, exits, guard))
    }

    fn forget(&mut self, (events, summaries): (usize, usize)) {
        self.trace.events.truncate(events);
        self.trace.summaries.truncate(summaries);
    }

    /// Each exit also carries the values that outlive the loop.
    fn round(&mut self, index: usize) -> Result<Round, String> {
        let it = self.kernel.loops[index];
        let mut onward = self.walk(it.header, it.latch, true)?;
        let next = self.merge(onward.remove(&it.latch).unwrap_or_default());
        let live = self.subject.slice.live_out[index].iter();
        let live: Vec<(Reg, Word)> = live.filter_map(|&reg| Some((reg, self.registers[reg.index()]?))).collect();
        let mut exits: Vec<Exit> = onward.into_iter().map(|(to, arrivals)| (to, self.merge(arrivals))).collect();
        exits.iter_mut().for_each(|(_, arrival)| arrival.moves.extend(&live));
        Ok(Round { next, exits })
    }

    fn leave(&mut self, index: usize, exits: Vec<Exit>, guard: Fact) -> Vec<Exit> {
        let live = &self.subject.slice.live_out[index];
        let (mut by_target, mut outliving) = (BTreeMap::<BlockId, Vec<Arrival>>::new(), Vec::new());
        for (to, Arrival { guard, moves }) in exits {
            let (kept, moves) = moves.into_iter().partition(|(reg, _)| live.contains(reg));
            outliving.push(Arrival { guard, moves: kept });
            by_target.entry(to).or_default().push(Arrival { guard, moves });
        }
        let outliving = self.merge(outliving);
        self.assign(&outliving.moves);
        let mut exits: Vec<Exit> = by_target.into_iter().map(|(to, arrivals)| (to, self.merge(arrivals))).collect();
        // A thread takes exactly one exit. Saying so lets the guards cancel where the exits join.
        let (terms, mut remaining) = (&mut self.trace.words.terms, guard);
        for (from_end, (_, arrival)) in (0..exits.len()).rev().zip(&mut exits) {
            let own = if from_end == 0 { Fact::TRUE } else { arrival.guard };
            (arrival.guard, remaining) = (terms.all(&[remaining, own]), terms.all(&[remaining, !own]));
        }
        exits
    }

    fn plan(&mut self, index: usize) -> Result<Plan, String> {
        let (kernel, it) = (self.kernel, self.kernel.loops[index]);
        let edges = (it.header.0..it.latch.0).flat_map(|block| kernel.block(BlockId(block)).end.edges());
        let moves = edges.filter(|edge| edge.to == it.latch).flat_map(|edge| &edge.moves);
        let regs: BTreeSet<Reg> = moves.map(|&(to, _)| to).filter(|to| self.subject.slice.needed[to.index()]).collect();
        let first_own = self.trace.words.terms.loop_symbol(Bounds::of(Range::FLAG));
        let (mut carried, mut symbols) = (Vec::new(), Vec::new());
        for reg in regs {
            let ty = kernel.registers[reg.index()];
            let start = self.value(cufix_ir::Operand::Reg(reg), ty);
            let terms = &mut self.trace.words.terms;
            let symbol = terms.loop_symbol(Bounds::of(range_of(ty, default_sign(ty))));
            self.registers[reg.index()] = Some(Word::congruent(terms.apply(symbol, &[])));
            carried.push(Carried { reg, start, change: Change::Unknown(terms.traits(start.term).level) });
            symbols.push(symbol);
        }
        let mut plan = Plan { carried, worth_unrolling: false, last_round: MOST_ROUNDS, sure_round: 0 };
        if symbols.is_empty() {
            return Ok(plan);
        }
        let next = self.round(index)?.next;
        let nexts: BTreeMap<Reg, Word> = next.moves.into_iter().collect();
        // For the values that depend on nothing in the loop but carried values: which ones.
        let mut closed = BTreeMap::<Symbol, (usize, Word, Vec<Symbol>)>::new();
        for (at, (value, &symbol)) in plan.carried.iter_mut().zip(&symbols).enumerate() {
            let Some(&next) = nexts.get(&value.reg) else { continue };
            let own = self.trace.words.terms.apply(symbol, &[]);
            let by = self.trace.words.terms.sub(next.term, own);
            let (needs, ty) = (self.symbols_since(first_own, next.term), kernel.registers[value.reg.index()]);
            if self.symbols_since(first_own, by).is_empty() {
                value.change = Change::Steps { by, is_exact: self.trace.words.fits(next, ty, default_sign(ty)) };
            } else if needs.iter().all(|need| symbols.contains(need)) && !ty.is_float() {
                closed.insert(symbol, (at, next, needs));
            } else if let Change::Unknown(level) = &mut value.change {
                *level = self.trace.words.terms.traits(next.term).level.max(*level);
            }
        }
        while let Some(&open) =
            closed.iter().find(|(_, it)| it.2.iter().any(|need| !closed.contains_key(need))).map(|it| it.0)
        {
            closed.remove(&open);
        }
        plan.worth_unrolling = !self.find_alternation(&mut plan, &closed);
        plan.last_round = self.last_round(&plan, &symbols, next.guard);
        Ok(plan)
    }

    fn symbols_since(&self, first: Symbol, term: Term) -> Vec<Symbol> {
        let (words, mut contents) = (&self.trace.words, Contents::default());
        contents.add_term(&words.terms, term);
        contents.symbols(&words.terms).filter(|&symbol| symbol >= first && !words.is_function(symbol)).collect()
    }

    /// Whether all of `closed` are back at their start after two rounds.
    fn find_alternation(&mut self, plan: &mut Plan, closed: &BTreeMap<Symbol, (usize, Word, Vec<Symbol>)>) -> bool {
        let words = &mut self.trace.words;
        let mut states: Vec<Vec<(Symbol, Term)>> = Vec::new();
        let mut values: Vec<Word> = closed.values().map(|&(at, ..)| plan.carried[at].start).collect();
        for _ in 0..3 {
            let exact = closed.iter().zip(&values).map(|((&symbol, &(at, ..)), &value)| {
                let ty = self.kernel.registers[plan.carried[at].reg.index()];
                (symbol, words.read(value, ty, default_sign(ty)))
            });
            let state: Vec<(Symbol, Term)> = exact.collect();
            let renaming = words.terms.renaming(None, state.clone());
            values = closed
                .values()
                .map(|&(_, next, _)| Word { term: words.terms.rename(renaming, next.term), ..next })
                .collect();
            states.push(state);
        }
        if states[0] == states[2] {
            for (&(at, ..), &(_, odd)) in closed.values().zip(&states[1]) {
                let sign = default_sign(self.kernel.registers[plan.carried[at].reg.index()]);
                plan.carried[at].change = Change::Alternates(Word::exact(odd, sign));
            }
        }
        states[0] == states[2]
    }

    /// A round in which every thread stops, from a counter that is compared with a constant.
    fn last_round(&mut self, plan: &Plan, symbols: &[Symbol], continues: Fact) -> i128 {
        let (terms, mut last) = (&self.trace.words.terms, MOST_ROUNDS);
        for &fact in terms.conjuncts(continues).iter() {
            let FactKind::AtMostZero(term) = terms.fact_kind(fact) else { continue };
            let Some((1, atom, offset)) = terms.as_linear(term).filter(|_| !fact.is_negated()) else { continue };
            let crate::term::AtomKind::Unknown { symbol, .. } = terms.kind(atom) else { continue };
            if let Some(value) = symbols.iter().position(|&own| own == symbol).map(|at| &plan.carried[at])
                && let Change::Steps { by, is_exact: true } = value.change
                && let (start, by @ 1..) = (terms.range(value.start.term), terms.range(by).low)
                && start.within(Range::signed(self.kernel.registers[value.reg.index()].bits()))
            {
                last = last.min((-offset - start.low).div_euclid(by) + 1);
            }
        }
        last.max(1)
    }

    fn unroll(&mut self, index: usize, plan: &Plan, entered: Fact) -> Result<Option<Vec<Exit>>, String> {
        let (mut exits, mut alive, before) = (Vec::new(), Fact::TRUE, self.trace.events.len());
        plan.carried.iter().for_each(|value| self.registers[value.reg.index()] = Some(value.start));
        for _ in 0..MOST_UNROLLED {
            self.context = self.trace.words.terms.all(&[entered, alive]);
            let round = self.round(index)?;
            let terms = &mut self.trace.words.terms;
            for (to, arrival) in round.exits {
                exits.push((to, Arrival { guard: terms.all(&[alive, arrival.guard]), ..arrival }));
            }
            alive = terms.all(&[alive, round.next.guard]);
            if alive == Fact::FALSE {
                return Ok(Some(exits));
            } else if self.trace.events.len() > before + MOST_UNROLLED_EVENTS {
                break;
            }
            self.assign(&round.next.moves);
        }
        Ok(None)
    }

    fn summarise(
        &mut self,
        index: usize,
        mut plan: Plan,
        entered: Fact,
        mark: (usize, usize),
    ) -> Result<Vec<Exit>, String> {
        let rounds = Range::new(0, plan.last_round);
        let bounds = match (plan.last_round, plan.sure_round) {
            (MOST_ROUNDS, 0) => Bounds::usually_small(rounds),
            (MOST_ROUNDS, sure) => Bounds { sure: rounds, usual: Range::new(0, sure) },
            _ => Bounds::of(rounds),
        };
        let terms = &mut self.trace.words.terms;
        let round = terms.loop_symbol(bounds);
        let number = terms.apply(round, &[]);
        let asked = [(); 2].map(|()| terms.unknown(Level::Launch, bounds, &[]));
        // Threads may disagree on the last round, but what holds of it is said of each.
        let last = terms.symbol(Level::Thread, bounds);
        let last_number = terms.apply(last, &self.rounds);
        let begins = terms.at_most(number, last_number);
        let inside = terms.all(&[entered, begins]);
        let outer = self.loops.clone();
        self.loops = [&outer[..], &[mark.1]].concat().into();
        self.rounds.push(number);
        let body = loop {
            self.forget(mark);
            let (outer, events) = (outer.clone(), mark.0..mark.0);
            self.trace.summaries.push(Summary {
                round,
                last,
                ended: last,
                asked,
                outer,
                entered,
                continues: Fact::FALSE,
                events,
            });
            for value in &plan.carried {
                self.registers[value.reg.index()] = Some(self.in_round(value, number));
            }
            self.context = inside;
            let body = self.round(index)?;
            let mut settled = true;
            for &(reg, next) in &body.next.moves {
                let found = self.trace.words.terms.traits(next.term).level;
                if let Some(Carried { change: Change::Unknown(level), .. }) =
                    plan.carried.iter_mut().find(|it| it.reg == reg)
                {
                    (settled, *level) = (settled && found <= *level, found.max(*level));
                }
            }
            if settled {
                break body;
            }
        };
        self.rounds.pop();
        self.loops = outer;
        // Overflow in rounds that the launch is sure to run may not be assumed away.
        if (plan.last_round, plan.sure_round) == (MOST_ROUNDS, 0) {
            plan.sure_round = self.sure_round(round, body.next.guard);
            if plan.sure_round > bounds.usual.high {
                return self.summarise(index, plan, entered, mark);
            }
        }
        let terms = &mut self.trace.words.terms;
        let ended = terms.symbol(terms.fact_traits(body.next.guard).level, bounds);
        let summary = &mut self.trace.summaries[mark.1];
        (summary.ended, summary.continues, summary.events.end) = (ended, body.next.guard, self.trace.events.len());
        let ended = terms.apply(ended, &self.rounds);
        let at_end = terms.renaming(None, vec![(round, ended)]);
        let mut exits = body.exits;
        for (_, arrival) in &mut exits {
            arrival.guard = terms.rename_fact(at_end, arrival.guard);
            arrival.moves.iter_mut().for_each(|(_, value)| value.term = terms.rename(at_end, value.term));
        }
        Ok(exits)
    }

    /// A late round that no thread ends the loop in, by bisection; 0 if none is found.
    fn sure_round(&mut self, round: Symbol, continues: Fact) -> i128 {
        let terms = &mut self.trace.words.terms;
        let mut goes_on = |number: i128| {
            let number = terms.constant(number);
            let then = terms.renaming(None, vec![(round, number)]);
            terms.rename_fact(then, continues) == Fact::TRUE
        };
        if continues == Fact::TRUE || !goes_on(LONG_LOOP) {
            return 0;
        }
        (0..40).rev().fold(LONG_LOOP, |sure, bit| if goes_on(sure + (1 << bit)) { sure + (1 << bit) } else { sure })
    }

    fn in_round(&mut self, value: &Carried, number: Term) -> Word {
        let ty = self.kernel.registers[value.reg.index()];
        let words = &mut self.trace.words;
        match value.change {
            Change::Steps { by, is_exact } => {
                let start = if is_exact { words.read(value.start, ty, default_sign(ty)) } else { value.start.term };
                let gained = words.terms.mul(by, number);
                let term = words.terms.add(start, gained);
                if is_exact { Word::exact(term, default_sign(ty)) } else { Word::congruent(term) }
            }
            Change::Alternates(odd) => {
                let parity = words.terms.modulo(number, 2);
                let is_odd = words.terms.nonzero(parity);
                words.choose(is_odd, odd, value.start, ty)
            }
            Change::Unknown(level) => {
                let is_later = words.terms.nonzero(number);
                let later = self.arbitrary(ty, level);
                self.trace.words.choose(is_later, later, value.start, ty)
            }
        }
    }
}
