//! Loops: a few fixed rounds are unrolled, and any other loop is run for one arbitrary round.
//!
//! A first run guesses which variables are counters and when the loop goes on. A second run, on those guesses, checks
//! each by induction, and is repeated without those that fail. Of any other variable only the invariants are known.
//! Blind spot: a loop is taken to end.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::Region;
use cufix_ir::{Compare, Loop, Reg, Ty};

use super::stores::Lengths;
use super::walk::{Carried, Walk};
use crate::contract::Claim;
use crate::contract::algebra::{Bounds, FALSE, Function, HUGE, Sort, TRUE, Term};
use crate::contract::memory::Memory;
use crate::contract::paths::{Duties, Frontier, Path};
use crate::contract::solver::{Doubts, Logic};
use crate::contract::values::Value;

const MOST_UNROLLED: usize = 256;

#[derive(Clone, Copy)]
struct Counter {
    start: Value,
    step: Term,
}

struct Guesses {
    round: Term,
    counters: BTreeMap<Reg, Counter>,
    /// What holds when a thread goes on from `round` to the next.
    goes_on: Term,
    /// It goes on whenever that holds.
    is_exact: bool,
    /// The arrays in which one round reads what an earlier one wrote.
    unknown: BTreeSet<Region>,
}

/// How far the walk had come.
struct Mark(Lengths, usize, Duties);

/// The integer or the offset that a counter holds, and the value that holds another in its place.
fn number(logic: &mut Logic, value: Value, ty: Ty) -> Option<(Term, impl Fn(Term) -> Value + use<>)> {
    let (region, term) = match ty {
        Ty::Ptr => logic.pointer(value).map(|(region, offset)| (Some(region), offset)).ok()?,
        Ty::Int(2..) => (None, logic.word(value, ty).ok()?),
        _ => return None,
    };
    Some((term, move |term| region.map_or(Value::Word(term), |region| Value::Pointer(region, term))))
}

impl Counter {
    fn at(self, logic: &mut Logic, ty: Ty, round: Term) -> Value {
        let moved = logic.terms.mul(round, self.step);
        number(logic, self.start, ty).map_or(self.start, |(start, with)| with(logic.terms.add(start, moved)))
    }
}

fn is_older(logic: &Logic, term: Term, than: Function) -> bool {
    !logic.terms.mentions(term, |part| logic.terms.function_of(part).is_some_and(|function| function >= than))
}

impl Walk<'_> {
    fn mark(&self) -> Mark {
        Mark(self.stores.lengths(), self.carried.len(), self.duties.clone())
    }

    fn go_back(&mut self, Mark(lengths, carried, duties): Mark) {
        self.stores.truncate(lengths);
        self.carried.truncate(carried);
        self.duties = duties;
    }

    /// Runs without Z3, and leaves no trace.
    fn rehearse<T>(&mut self, logic: &mut Logic, run: impl FnOnce(&mut Self, &mut Logic) -> T) -> T {
        let (mark, doubts) = (self.mark(), std::mem::replace(&mut logic.doubts, Doubts::Waived));
        let result = run(self, logic);
        self.go_back(mark);
        logic.doubts = doubts;
        result
    }

    /// Gives the paths that leave the loop.
    pub fn run_loop(&mut self, logic: &mut Logic, found: Loop, entry: Path) -> Result<Frontier, String> {
        let has_invariant = self.code.contract.invariants.iter().any(|invariant| invariant.1 == found.header);
        if !has_invariant && self.rehearse(logic, |walk, logic| walk.unroll(logic, found, entry.clone()))?.is_some() {
            let mark = self.mark();
            match self.unroll(logic, found, entry.clone())? {
                Some(exits) => return Ok(exits),
                None => self.go_back(mark),
            }
        }
        let kernel = self.code.kernel;
        let edges = kernel.blocks.iter().flat_map(|block| block.end.edges()).filter(|edge| edge.to == found.latch);
        let carried: BTreeSet<Reg> = edges.flat_map(|edge| &edge.moves).map(|&(to, _)| to).collect();
        let mut guesses = self.rehearse(logic, |walk, logic| walk.guess(logic, found, &carried, &entry))?;
        loop {
            let mark = self.mark();
            match self.any_round(logic, found, &carried, &entry, &mut guesses)? {
                Some(exits) => return self.after_last_round(logic, &entry, guesses.round, exits),
                None => self.go_back(mark),
            }
        }
    }

    fn unroll(&mut self, logic: &mut Logic, found: Loop, mut path: Path) -> Result<Option<Frontier>, String> {
        for rounds in 0..MOST_UNROLLED {
            match self.round(logic, found, path)? {
                (None, exits) => {
                    logic.note_step(rounds as i128);
                    return Ok(Some(exits));
                }
                (Some(next), exits) if exits.0.is_empty() => path = next,
                _ => break,
            }
        }
        Ok(None)
    }

    fn guess(
        &mut self,
        logic: &mut Logic,
        found: Loop,
        carried: &BTreeSet<Reg>,
        entry: &Path,
    ) -> Result<Guesses, String> {
        let round = logic.terms.fresh("round", Sort::Integer, Bounds::new(0, HUGE), &[]);
        let (first_new, types) = (logic.terms.next_function(), &self.code.kernel.registers);
        let (mut path, mut stand_ins) = (entry.clone(), Vec::new());
        for &reg in carried {
            let stand_in = logic.terms.fresh("carried", Sort::Integer, Bounds::ANY, &[]);
            let counted = number(logic, entry.get(reg), types[reg.index()]).map(|(_, with)| with(stand_in));
            stand_ins.extend(counted.map(|_| (reg, stand_in)));
            path.set(Some(reg), counted.unwrap_or_else(|| self.stores.anything(logic, types[reg.index()])));
        }
        self.stores.start_round(round, BTreeSet::new());
        let (next, _) = self.round(logic, found, path)?;
        self.stores.end_loop(logic);
        let mut guesses =
            Guesses { round, counters: BTreeMap::new(), goes_on: TRUE, is_exact: false, unknown: BTreeSet::new() };
        let Some(next) = next else { return Ok(guesses) };
        let mut values = Vec::new();
        for (reg, stand_in) in stand_ins {
            let Some((after, _)) = number(logic, next.get(reg), types[reg.index()]) else { continue };
            let counter = Counter { start: entry.get(reg), step: logic.terms.sub(after, stand_in) };
            if is_older(logic, counter.step, first_new) {
                let value = counter.at(logic, types[reg.index()], round);
                values.extend(number(logic, value, types[reg.index()]).map(|(value, _)| (stand_in, value)));
                logic.note_step(logic.terms.whole(counter.step).unwrap_or(1));
                guesses.counters.insert(reg, counter);
            }
        }
        let goes_on = logic.terms.beyond(next.guard, entry.guard);
        let goes_on = logic.terms.substitute(goes_on, &values);
        let known: Vec<Term> =
            logic.terms.conjuncts(goes_on).iter().copied().filter(|&it| is_older(logic, it, first_new)).collect();
        guesses.goes_on = logic.terms.all(&known);
        guesses.is_exact = guesses.goes_on == goes_on;
        Ok(guesses)
    }

    /// Gives the paths that leave the loop in that round; `None` if a guess failed, and was dropped.
    fn any_round(
        &mut self,
        logic: &mut Logic,
        found: Loop,
        carried: &BTreeSet<Reg>,
        entry: &Path,
        guesses: &mut Guesses,
    ) -> Result<Option<Frontier>, String> {
        let (round, types, zero) = (guesses.round, &self.code.kernel.registers, logic.terms.integer(0));
        self.stores.start_round(round, guesses.unknown.clone());
        let (moment, first_new) = (self.stores.moment(), logic.terms.next_function());
        let before = logic.terms.plus(round, -1);
        let cases = [logic.terms.equal(round, zero), logic.terms.substitute(guesses.goes_on, &[(round, before)])];
        let rest =
            if guesses.is_exact { TRUE } else { logic.terms.fresh("reached", Sort::Truth, Bounds::ANY, &moment) };
        let may_be_reached = logic.terms.any(&cases);
        let is_reached = logic.terms.and(may_be_reached, rest);
        let mut path = Path { guard: logic.terms.and(entry.guard, is_reached), ..entry.clone() };
        for &reg in carried {
            let counted = guesses.counters.get(&reg).map(|counter| counter.at(logic, types[reg.index()], round));
            path.set(Some(reg), counted.unwrap_or_else(|| self.stores.anything(logic, types[reg.index()])));
        }
        let unknowns: Vec<Function> = (first_new.0..logic.terms.next_function().0).map(Function).collect();
        for (_, holds) in self.invariants(logic, found, &path)? {
            let axiom = (moment.clone(), logic.terms.implies(path.guard, holds));
            unknowns.iter().for_each(|&unknown| logic.axioms.entry(unknown).or_default().push(axiom.clone()));
        }

        let (next, exits) = self.round(logic, found, path.clone())?;
        let stale = self.stores.end_loop(logic);
        let (following, counters) = (logic.terms.plus(round, 1), guesses.counters.len());
        guesses.counters.retain(|&reg, counter| {
            let (Some(next), ty) = (&next, types[reg.index()]) else { return true };
            let expected = counter.at(logic, ty, following);
            logic
                .compare(Compare::Eq, ty, next.get(reg), expected, next.guard)
                .is_ok_and(|it| logic.follows(next.guard, it))
        });
        let (actual, expected) =
            (next.as_ref().map_or(FALSE, |next| next.guard), logic.terms.and(entry.guard, guesses.goes_on));
        let was = (guesses.goes_on, guesses.is_exact);
        if guesses.counters.len() < counters || !logic.follows(actual, expected) {
            (guesses.goes_on, guesses.is_exact) = (TRUE, false);
        }
        guesses.is_exact = guesses.is_exact && logic.follows(expected, actual);
        if !stale.is_empty() || guesses.counters.len() < counters || (guesses.goes_on, guesses.is_exact) != was {
            guesses.unknown.extend(stale);
            return Ok(None);
        }

        for way_in in std::iter::once(entry).chain(&next) {
            for (clause, holds) in self.invariants(logic, found, way_in)? {
                for failure in logic.failures(holds) {
                    self.duties.add(Claim::Clause(clause), logic.terms.and(way_in.guard, failure));
                }
            }
        }
        for &reg in carried.iter().filter(|reg| !guesses.counters.contains_key(reg)) {
            let Value::Word(unknown) = path.get(reg) else { continue };
            let sources = std::iter::once(entry).chain(&next).map(|way_in| (way_in.get(reg), way_in.guard)).collect();
            self.carried.push(Carried { unknown, ty: types[reg.index()], sources });
        }
        Ok(Some(exits))
    }

    fn invariants(&mut self, logic: &mut Logic, found: Loop, path: &Path) -> Result<Vec<(usize, Term)>, String> {
        let own = self.code.contract.invariants.iter().filter(|invariant| invariant.1 == found.header);
        let each = own.map(|(clause, _, spec)| Ok((*clause, self.code.invariant(logic, &self.position, spec, path)?)));
        each.collect::<Result<_, String>>().map_err(|why| format!("an invariant cannot be used: {why}"))
    }

    fn after_last_round(
        &mut self,
        logic: &mut Logic,
        entry: &Path,
        round: Term,
        mut exits: Frontier,
    ) -> Result<Frontier, String> {
        if exits.0.is_empty() {
            return Err("a loop never ends".to_owned());
        }
        let (moment, function) =
            (self.stores.moment(), logic.terms.function("rounds", Sort::Integer, Bounds::new(0, HUGE)));
        let last = [(round, logic.terms.apply(function, &moment))];
        for path in exits.0.values_mut() {
            path.guard = logic.terms.substitute(path.guard, &last);
            for value in path.registers.iter_mut().flatten() {
                *value = value.terms_mapped(|term| logic.terms.substitute(term, &last));
            }
        }
        let guards: Vec<Term> = exits.0.values().map(|path| path.guard).collect();
        self.stores.steering.extend(&guards);
        let leaves = logic.terms.any(&guards);
        let axiom = logic.terms.implies(entry.guard, leaves);
        logic.axioms.insert(function, vec![(moment, axiom)]);
        exits.0.values_mut().filter(|_| guards.len() == 1).for_each(|path| path.guard = entry.guard);
        Ok(exits)
    }
}
