//! Memory as the list of an arbitrary thread's stores.
//!
//! In a kernel that is free of races, barriers do not change what a load sees: it sees the last store to its place in
//! the order of the code, whichever thread made it. So a load goes back through the list, and of each store asks
//! whether the thread that [`writers`] guesses made it there, or else whether any thread did.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::Region;
use cufix_ir::{Kernel, Space, Ty};

use super::writers::{self, Index};
use crate::contract::algebra::{Bounds, Sort, TRUE, Term};
use crate::contract::memory::{MIXED, Memory, Place, initial, space};
use crate::contract::solver::Logic;
use crate::contract::values::Value;

#[derive(Clone)]
pub struct Store {
    pub place: Place,
    pub ty: Ty,
    value: Value,
    pub guard: Term,
    /// The rounds of the loops round it that have ended.
    rounds: Vec<Term>,
}

/// The start of a round of a loop that is still running.
struct Round {
    variable: Term,
    first_store: usize,
    /// The arrays of which nothing is known at this point. Earlier rounds are taken to leave alone what is read of others.
    unknown: BTreeSet<Region>,
    /// The loads that rest on that, each with its guard.
    trusting: Vec<(Place, Term)>,
}

pub struct Stores<'a> {
    kernel: &'a Kernel,
    thread: Vec<Index>,
    block: Vec<Index>,
    pub all: Vec<Store>,
    rounds: Vec<Round>,
    widths: BTreeMap<Region, u32>,
    /// The offsets and guards of all accesses.
    pub steering: Vec<Term>,
}

pub struct Lengths {
    stores: usize,
    steering: usize,
    trusting: Vec<usize>,
}

/// When a load sees a value, and that value.
type Case = (Term, Value);

impl<'a> Stores<'a> {
    pub fn new(kernel: &'a Kernel, thread: Vec<Index>, block: Vec<Index>) -> Stores<'a> {
        Stores {
            kernel,
            thread,
            block,
            all: Vec::new(),
            rounds: Vec::new(),
            widths: BTreeMap::new(),
            steering: Vec::new(),
        }
    }

    /// The variables that say which thread this is, and in which rounds.
    pub fn moment(&self) -> Vec<Term> {
        let indices = self.thread.iter().chain(&self.block).map(|index| index.variable);
        indices.chain(self.rounds.iter().map(|round| round.variable)).collect()
    }

    pub fn lengths(&self) -> Lengths {
        let trusting = self.rounds.iter().map(|round| round.trusting.len()).collect();
        Lengths { stores: self.all.len(), steering: self.steering.len(), trusting }
    }

    /// Forgets the accesses since then.
    pub fn truncate(&mut self, lengths: Lengths) {
        self.all.truncate(lengths.stores);
        self.steering.truncate(lengths.steering);
        self.rounds.iter_mut().zip(lengths.trusting).for_each(|(round, length)| round.trusting.truncate(length));
    }

    pub fn start_round(&mut self, variable: Term, unknown: BTreeSet<Region>) {
        self.rounds.push(Round { variable, first_store: self.all.len(), unknown, trusting: Vec::new() });
    }

    /// Gives the arrays in which a load may have met the store of an earlier round after all.
    pub fn end_loop(&mut self, logic: &mut Logic) -> BTreeSet<Region> {
        let mut stale = BTreeSet::new();
        let Some(round) = self.rounds.pop() else { return stale };
        self.all[round.first_store..].iter_mut().for_each(|store| store.rounds.push(round.variable));
        for store in &self.all[round.first_store..] {
            for &((region, offset), guard) in round.trusting.iter().filter(|load| load.0.0 == store.place.0) {
                let someone = self.someone(logic, store, &[]);
                let (hits, own) = (self.hits(logic, store, &someone, offset), someone[someone.len() - 1].1);
                let is_earlier = logic.terms.less(own, round.variable);
                let meets = logic.terms.and(hits, is_earlier);
                let never = logic.terms.not(meets);
                if !stale.contains(&region) && !logic.follows(guard, never) {
                    stale.insert(region);
                }
            }
        }
        stale
    }

    /// The indices in which the maker of a store may differ from the thread that loads.
    fn indices(&self, store: &Store) -> Vec<Index> {
        let others: &[&[Index]] = match space(self.kernel, store.place.0) {
            Space::Local => &[],
            Space::Shared => &[&self.thread],
            Space::Global | Space::Constant => &[&self.thread, &self.block],
        };
        let rounds = store.rounds.iter().map(|&variable| Index { variable, extent: None });
        others.concat().into_iter().chain(rounds).collect()
    }

    /// The thread that made the store last, if any did.
    fn someone(&self, logic: &mut Logic, store: &Store, args: &[Term]) -> Vec<(Term, Term)> {
        let fresh = |index: Index| (index.variable, logic.terms.fresh("writer", Sort::Integer, Bounds::ANY, args));
        self.indices(store).into_iter().map(fresh).collect()
    }

    fn hits(&self, logic: &mut Logic, store: &Store, writer: &[(Term, Term)], offset: Term) -> Term {
        let own = logic.terms.substitute(store.place.1, writer);
        let facts =
            [logic.keep_bounds(writer), logic.terms.substitute(store.guard, writer), logic.terms.equal(own, offset)];
        logic.terms.all(&facts)
    }

    fn case(&self, logic: &mut Logic, store: &Store, writer: &[(Term, Term)], offset: Term) -> Case {
        (self.hits(logic, store, writer, offset), store.value.terms_mapped(|term| logic.terms.substitute(term, writer)))
    }

    /// Adds the cases for the stores in `range`, the last first. True if they leave no other.
    fn look_back(&self, logic: &mut Logic, range: &[Store], place: Place, guard: Term, cases: &mut Vec<Case>) -> bool {
        let (offset, args) = (place.1, [vec![place.1], self.moment()].concat());
        let stores: Vec<&Store> = range.iter().rev().filter(|store| store.place.0 == place.0).collect();
        // The stores of a loop come in no one order, so any of them may be the last.
        for alike in stores.chunk_by(|a, b| !a.rounds.is_empty() && !b.rounds.is_empty()) {
            let mut guessed = Vec::new();
            for store in alike {
                let writer = writers::guess(logic, &self.indices(store), store.place.1, offset, guard);
                let (own, is_once) = (self.case(logic, store, &writer, offset), store.rounds.is_empty());
                if is_once && logic.follows(guard, own.0) {
                    cases.push((TRUE, own.1));
                    return true;
                }
                let someone = self.someone(logic, store, &args);
                let other = self.case(logic, store, &someone, offset);
                let (is_missed, is_hit) = (logic.terms.not(other.0), logic.terms.and(guard, other.0));
                if logic.follows(guard, is_missed) {
                    continue;
                } else if !is_once {
                    cases.push(other);
                    guessed.push(own);
                } else {
                    cases.push(own);
                    cases.extend((!logic.follows(is_hit, own.0)).then_some(other));
                }
            }
            cases.extend(guessed);
        }
        false
    }

    /// A load that is no part of the kernel.
    pub fn read(&mut self, logic: &mut Logic, place: Place, ty: Ty, guard: Term) -> Result<Value, String> {
        self.note_width(place.0, ty)?;
        let (mut cases, mut end, mut is_unknown) = (Vec::new(), self.all.len(), false);
        for depth in (0..=self.rounds.len()).rev() {
            let start = depth.checked_sub(1).map_or(0, |inner| self.rounds[inner].first_store);
            if self.look_back(logic, &self.all[start..end], place, guard, &mut cases) || depth == 0 {
                break;
            }
            let round = &mut self.rounds[depth - 1];
            is_unknown = round.unknown.contains(&place.0);
            if is_unknown {
                break;
            }
            let goes_on = cases.iter().fold(guard, |all, case| logic.terms.and_not(all, case.0));
            round.trusting.push((place, goes_on));
            end = start;
        }
        let untouched = initial(logic, self.kernel, place, ty).filter(|_| !is_unknown);
        let untouched =
            untouched.unwrap_or_else(|| logic.unknown("unknown", ty, &[vec![place.1], self.moment()].concat()));
        logic.spend(self.all.len() as u64)?;
        Ok(cases.into_iter().rev().fold(untouched, |older, (applies, value)| logic.choose(applies, value, older, ty)))
    }

    fn note_width(&mut self, region: Region, ty: Ty) -> Result<(), String> {
        if *self.widths.entry(region).or_insert(ty.bytes()) == ty.bytes() { Ok(()) } else { Err(MIXED.to_owned()) }
    }
}

impl Memory for Stores<'_> {
    fn load(&mut self, logic: &mut Logic, place: Place, ty: Ty, guard: Term) -> Result<Value, String> {
        self.steering.extend([place.1, guard]);
        self.read(logic, place, ty, guard)
    }

    fn store(&mut self, _: &mut Logic, place: Place, ty: Ty, value: Value, guard: Term) -> Result<(), String> {
        self.steering.extend([place.1, guard]);
        self.all.push(Store { place, ty, value, guard, rounds: Vec::new() });
        self.note_width(place.0, ty)
    }

    fn anything(&mut self, logic: &mut Logic, ty: Ty) -> Value {
        logic.unknown("unknown", ty, &self.moment())
    }
}
