//! Loops: a few fixed iterations are unrolled, and any other loop is run for one arbitrary iteration.
//!
//! A first run finds candidates: which variables are counters, and when the loop goes on. A second run assumes them and
//! checks each by induction, and is repeated without those that fail, as in Houdini. Of any other variable only the
//! invariants are known.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::Region;
use cufix_ir::{Compare, Reg, Ty};

use super::stores::Lengths;
use super::walk::{Carried, Walk};
use crate::exec::{Context, Executor, Iteration, Jump, SideConditions, Value};
use crate::logic::solver::Axiom;
use crate::logic::{Bounds, Fact, Level, Range, Signature, Symbol, Term, Variable};
use crate::verify::claim::{Claim, Obligations};
use crate::verify::memory::Memory;
use crate::verify::reason::Reason;

const MOST_UNROLLED: usize = 256;
/// Sums are not unfolded by the steps of a loop whose steps are longer.
const MOST_STEP: i128 = 32;

/// A loop, and what its carried registers hold as it is entered.
#[derive(Clone, Copy)]
struct Entry<'e> {
    index: usize,
    values: &'e [(Reg, Value)],
}

#[derive(Clone, Copy)]
struct Counter {
    ty: Ty,
    /// The array, if the counter is a pointer.
    region: Option<Region>,
    start: Term,
    step: Term,
}

impl Counter {
    /// One that stays at `value`. `None` for what cannot count.
    fn fixed(cx: &mut Context, value: Value, ty: Ty) -> Option<Counter> {
        let (region, start) = match ty {
            Ty::Ptr => value.pointer(cx).map(|(region, offset)| (Some(region), offset)).ok()?,
            Ty::Int(2..) => (None, value.term(cx, ty).ok()?),
            _ => return None,
        };
        Some(Counter { ty, region, start, step: Term::ZERO })
    }

    fn number(self, cx: &mut Context, iteration: Term) -> Term {
        let moved = cx.terms.mul(iteration, self.step);
        cx.terms.add(self.start, moved)
    }

    fn holding(self, cx: &Context, number: Term) -> Value {
        self.region.map_or_else(|| Value::of_term(cx, number, self.ty), |region| Value::Pointer(region, number))
    }

    fn value(self, cx: &mut Context, iteration: Term) -> Value {
        let number = self.number(cx, iteration);
        self.holding(cx, number)
    }
}

struct Candidates {
    iteration: Variable,
    counters: BTreeMap<Reg, Counter>,
    /// What holds when a thread goes on from `iteration` to the next.
    goes_on: Fact,
    /// It goes on whenever that holds.
    is_exact: bool,
    /// The arrays in which one iteration reads what an earlier one wrote.
    overwritten: BTreeSet<Region>,
}

/// How far the walk had come.
struct Checkpoint(Lengths, usize, Obligations);

/// A loop counts by this much, or has this many iterations, so an invariant's sum may grow by as many terms.
fn note_step(cx: &mut Context, step: i128) {
    let longest = &mut cx.solver.theory.longest_step;
    *longest = if step <= MOST_STEP { step.max(*longest) } else { *longest };
}

impl Walk<'_> {
    pub fn unroll_or_induct(&mut self, cx: &mut Context, index: usize) -> Result<Vec<Jump<Value>>, Reason> {
        let entry = Entry { index, values: &self.thread.carried(cx, index) };
        let header = self.code.kernel.loops[index].header;
        let has_invariant = self.code.contract.invariants.iter().any(|invariant| invariant.1 == header);
        if !has_invariant
            && self.dry_run(cx, |walk, cx| walk.unroll_fixed(cx, entry))?.is_some()
            && let Some(exits) = self.attempt(|walk| walk.unroll_fixed(cx, entry))?
        {
            return Ok(exits);
        }
        let mut candidates = self.dry_run(cx, |walk, cx| walk.candidates(cx, entry))?;
        loop {
            if let Some(exits) = self.attempt(|walk| walk.induct(cx, entry, &mut candidates))? {
                return self.in_last_iteration(cx, candidates.iteration, exits);
            }
        }
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.stores.lengths(), self.carried.len(), self.obligations.clone())
    }

    fn roll_back(&mut self, Checkpoint(lengths, carried, obligations): Checkpoint) {
        self.stores.truncate(lengths);
        self.carried.truncate(carried);
        self.obligations = obligations;
    }

    /// A run that gives `None` leaves no trace.
    fn attempt<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<Option<T>, Reason>) -> Result<Option<T>, Reason> {
        let (checkpoint, result) = (self.checkpoint(), run(self)?);
        if result.is_none() {
            self.roll_back(checkpoint);
        }
        Ok(result)
    }

    /// Runs without the solver, and leaves no trace.
    fn dry_run<T>(&mut self, cx: &mut Context, run: impl FnOnce(&mut Self, &mut Context) -> T) -> T {
        let (checkpoint, before) =
            (self.checkpoint(), std::mem::replace(&mut cx.side_conditions, SideConditions::Assumed));
        let result = run(self, cx);
        self.roll_back(checkpoint);
        cx.side_conditions = before;
        result
    }

    /// `None` unless all threads leave the loop in one and the same iteration.
    fn unroll_fixed(&mut self, cx: &mut Context, entry: Entry) -> Result<Option<Vec<Jump<Value>>>, Reason> {
        let unrolled = self.unroll(cx, entry.index, entry.values, MOST_UNROLLED, |_, exits| exits.is_empty())?;
        Ok(unrolled.inspect(|&(_, count)| note_step(cx, count as i128)).map(|(exits, _)| exits))
    }

    fn candidates(&mut self, cx: &mut Context, entry: Entry) -> Result<Candidates, Reason> {
        let iteration = cx.terms.variable(Signature::integer("iteration", Level::Thread, Bounds::of(Range::NATURAL)));
        let (first_own, mut stand_ins) = (cx.terms.next_symbol(), BTreeMap::new());
        for &(reg, start) in entry.values {
            let (ty, stand_in) = (self.thread.type_of(reg), cx.terms.any_integer("carried"));
            let counter = Counter::fixed(cx, start, ty);
            stand_ins.extend(counter.map(|counter| (reg, (counter, stand_in))));
            let counted = counter.map(|counter| counter.holding(cx, stand_in.term));
            self.thread.set(reg, counted.unwrap_or_else(|| self.stores.arbitrary(cx, ty)));
        }
        self.stores.start_iteration(iteration, BTreeSet::new());
        let next = self.iteration(cx, entry.index)?.next;
        self.stores.end_loop(cx);
        let is_invariant = |symbols: Vec<Symbol>| symbols.iter().all(|&symbol| symbol < first_own);
        let (mut counters, mut numbers) = (BTreeMap::new(), Vec::new());
        for (reg, after) in next.moves {
            let Some(&(counter, stand_in)) = stand_ins.get(&reg) else { continue };
            let Some(after) = Counter::fixed(cx, after, counter.ty) else { continue };
            let counter = Counter { step: cx.terms.sub(after.start, stand_in.term), ..counter };
            if is_invariant(cx.terms.symbols_in(counter.step)) {
                numbers.push((stand_in, counter.number(cx, iteration.term)));
                note_step(cx, cx.terms.value(counter.step).unwrap_or(1));
                counters.insert(reg, counter);
            }
        }
        let whole = cx.terms.replace_in_fact(next.guard, &numbers);
        let conjuncts = cx.terms.conjuncts(whole);
        let known = Vec::from_iter(conjuncts.iter().copied().filter(|&it| is_invariant(cx.terms.symbols_in_fact(it))));
        let goes_on = cx.terms.all(&known);
        Ok(Candidates { iteration, counters, goes_on, is_exact: goes_on == whole, overwritten: BTreeSet::new() })
    }

    /// Runs an arbitrary iteration, and gives its exits. `None` if a candidate failed, and was dropped.
    fn induct(
        &mut self,
        cx: &mut Context,
        entry: Entry,
        candidates: &mut Candidates,
    ) -> Result<Option<Vec<Jump<Value>>>, Reason> {
        let entered = self.thread.context;
        self.stores.start_iteration(candidates.iteration, candidates.overwritten.clone());
        let is_reached = self.assume_hypothesis(cx, entry, candidates)?;
        let (values, reached) = (self.thread.carried(cx, entry.index), cx.terms.and(entered, is_reached));
        self.thread.context = reached;
        let Iteration { next, mut exits } = self.iteration(cx, entry.index)?;
        self.thread.context = entered;
        let (overwritten, goes_on) = (self.stores.end_loop(cx), cx.terms.and(reached, next.guard));
        if !candidates.keep_inductive(cx, entered, goes_on, &next.moves, overwritten) {
            return Ok(None);
        }

        let arrivals = [(entry.values, entered), (&next.moves[..], goes_on)];
        for (values, guard) in arrivals.into_iter().filter(|&(_, guard)| guard != Fact::FALSE) {
            self.thread.assign(values);
            for (clause, holds) in self.invariants(cx, entry.index, guard)? {
                for violation in cx.terms.violations(holds) {
                    self.obligations.add(Claim::Clause(clause), cx.terms.and(guard, violation));
                }
            }
        }
        for (reg, value) in values.into_iter().filter(|(reg, _)| !candidates.counters.contains_key(reg)) {
            let Value::Word(word) = value else { continue };
            let Some(symbol) = cx.terms.as_atom(word.term).and_then(|atom| cx.terms.symbol_of(atom)) else { continue };
            let source =
                |(values, guard): (&[(Reg, Value)], Fact)| Some((values.iter().find(|it| it.0 == reg)?.1, guard));
            let sources = arrivals.into_iter().filter_map(source).collect();
            self.carried.push(Carried { symbol, ty: self.thread.type_of(reg), sources });
        }
        exits.iter_mut().for_each(|(_, path)| path.guard = cx.terms.and(is_reached, path.guard));
        Ok(Some(exits))
    }

    /// Sets the carried registers for an arbitrary iteration, with the invariants as axioms of those that are no
    /// counters. Gives when a thread that enters the loop begins that iteration.
    fn assume_hypothesis(&mut self, cx: &mut Context, entry: Entry, candidates: &Candidates) -> Result<Fact, Reason> {
        let (iteration, first_own, terms) = (candidates.iteration, cx.terms.next_symbol(), &mut cx.terms);
        let before = terms.offset(iteration.term, -1);
        let cases = [!terms.nonzero(iteration.term), terms.replace_in_fact(candidates.goes_on, &[(iteration, before)])];
        let mut is_reached = terms.any(&cases);
        if !candidates.is_exact {
            let signature = Signature::integer("reached", Level::Thread, Bounds::of(Range::FLAG));
            let unknown = terms.unknown(signature, &self.stores.instance_terms());
            let unknown = terms.nonzero(unknown);
            is_reached = terms.and(is_reached, unknown);
        }
        for &(reg, _) in entry.values {
            let counted = candidates.counters.get(&reg).map(|counter| counter.value(cx, iteration.term));
            self.thread.set(reg, counted.unwrap_or_else(|| self.stores.arbitrary(cx, self.thread.type_of(reg))));
        }
        let (own, guard) = (first_own.0..cx.terms.next_symbol().0, cx.terms.and(self.thread.context, is_reached));
        for (_, holds) in self.invariants(cx, entry.index, guard)? {
            let axiom = Axiom { parameters: self.stores.instance(), fact: cx.terms.implies(&[guard], holds) };
            own.clone().for_each(|id| cx.solver.theory.axioms.entry(Symbol(id)).or_default().push(axiom.clone()));
        }
        Ok(is_reached)
    }

    /// On what the carried registers hold now.
    fn invariants(&self, cx: &mut Context, index: usize, guard: Fact) -> Result<Vec<(usize, Fact)>, Reason> {
        let all = self.code.invariants(cx, self.environment, &self.thread, self.code.kernel.loops[index].header, guard);
        let each = all.into_iter().map(|(clause, holds)| Ok((clause, holds?)));
        each.collect::<Result<_, Reason>>().map_err(|reason| Reason::UnusableInvariant(Box::new(reason)))
    }

    /// Makes the arbitrary iteration the one in which the thread takes one of the `exits`.
    fn in_last_iteration(
        &mut self,
        cx: &mut Context,
        iteration: Variable,
        mut exits: Vec<Jump<Value>>,
    ) -> Result<Vec<Jump<Value>>, Reason> {
        if exits.is_empty() {
            return Err(Reason::EndlessLoop);
        }
        let terms = &mut cx.terms;
        let last = terms.declare(Signature::integer("last", Level::Thread, Bounds::of(Range::NATURAL)));
        let number = terms.apply(last, &self.stores.instance_terms());
        let at_end = terms.substitution(None, &[(iteration, number)]);
        exits.iter_mut().for_each(|(_, path)| path.substitute(terms, at_end));
        let guards = Vec::from_iter(exits.iter().map(|(_, path)| path.guard));
        self.stores.control.extend(guards.iter().chain([&self.thread.context]).map(|&guard| terms.flag(guard)));
        let leaves = terms.any(&guards);
        let axiom = Axiom { parameters: self.stores.instance(), fact: terms.implies(&[self.thread.context], leaves) };
        cx.solver.theory.axioms.insert(last, vec![axiom]);
        Ok(exits)
    }
}

impl Candidates {
    /// Drops those that an iteration does not preserve, and gives whether all were kept. The iteration `goes_on` with
    /// the `next` values, and was found to read what earlier ones wrote in the `overwritten` arrays.
    fn keep_inductive(
        &mut self,
        cx: &mut Context,
        entered: Fact,
        goes_on: Fact,
        next: &[(Reg, Value)],
        overwritten: BTreeSet<Region>,
    ) -> bool {
        let before = (self.counters.len(), self.goes_on, self.is_exact);
        let following = cx.terms.offset(self.iteration.term, 1);
        self.counters.retain(|reg, counter| {
            let Some(&(_, actual)) = next.iter().find(|(own, _)| own == reg) else { return goes_on == Fact::FALSE };
            let expected = counter.value(cx, following);
            actual.compare(cx, Compare::Eq, counter.ty, expected, goes_on).is_ok_and(|it| cx.follows(goes_on, it))
        });
        let expected = cx.terms.and(entered, self.goes_on);
        if self.counters.len() < before.0 || !cx.follows(goes_on, expected) {
            (self.goes_on, self.is_exact) = (Fact::TRUE, false);
        }
        self.is_exact = self.is_exact && cx.follows(expected, goes_on);
        let is_inductive = overwritten.is_empty() && before == (self.counters.len(), self.goes_on, self.is_exact);
        self.overwritten.extend(overwritten);
        is_inductive
    }
}
