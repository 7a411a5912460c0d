//! Memory as the list of an arbitrary thread's stores.
//!
//! In a kernel that is free of races, barriers do not change what a load sees: it sees the last store to its address in
//! the order of the code, whichever thread made it. So a load goes back through the list, and of each store asks
//! whether the thread that [`writers`] guesses made it there, or else whether any thread did.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::Region;
use cufix_ir::{Kernel, Space, Ty};

use super::writers::{self, Index};
use crate::exec::{Context, Domain, Value};
use crate::logic::{Bounds, Fact, Level, Signature, Term, Variable};
use crate::verify::budget::spend;
use crate::verify::memory::{Address, Memory, initial, space};
use crate::verify::reason::Reason;

#[derive(Clone)]
pub struct Store {
    pub address: Address,
    pub ty: Ty,
    value: Value,
    pub guard: Fact,
    /// The variables of the loops round it that have ended.
    iterations: Vec<Variable>,
}

/// A loop whose arbitrary iteration is being run.
struct OpenLoop {
    iteration: Variable,
    first_store: usize,
    /// The arrays of which nothing is known as the iteration starts.
    overwritten: BTreeSet<Region>,
    /// The loads from other arrays, each with its guard. They assume that no earlier iteration stored there.
    assuming: Vec<(Address, Fact)>,
}

pub struct Stores<'a> {
    kernel: &'a Kernel,
    thread: Vec<Index>,
    block: Vec<Index>,
    pub all: Vec<Store>,
    loops: Vec<OpenLoop>,
    widths: BTreeMap<Region, u32>,
    /// The offsets and guards of all accesses and barriers.
    pub control: Vec<Term>,
}

pub struct Lengths {
    stores: usize,
    control: usize,
    assuming: Vec<usize>,
}

/// When a load sees a value, and that value.
type Case = (Fact, Value);

impl<'a> Stores<'a> {
    pub fn new(kernel: &'a Kernel, thread: Vec<Index>, block: Vec<Index>) -> Stores<'a> {
        Stores {
            kernel,
            thread,
            block,
            all: Vec::new(),
            loops: Vec::new(),
            widths: BTreeMap::new(),
            control: Vec::new(),
        }
    }

    /// The variables that say which thread this is, and in which iterations.
    pub fn instance(&self) -> Vec<Variable> {
        let indices = self.thread.iter().chain(&self.block).map(|index| index.variable);
        indices.chain(self.loops.iter().map(|open| open.iteration)).collect()
    }

    pub fn instance_terms(&self) -> Vec<Term> {
        self.instance().into_iter().map(|variable| variable.term).collect()
    }

    pub fn lengths(&self) -> Lengths {
        let assuming = self.loops.iter().map(|open| open.assuming.len()).collect();
        Lengths { stores: self.all.len(), control: self.control.len(), assuming }
    }

    /// Forgets the accesses since then.
    pub fn truncate(&mut self, lengths: Lengths) {
        self.all.truncate(lengths.stores);
        self.control.truncate(lengths.control);
        self.loops.iter_mut().zip(lengths.assuming).for_each(|(open, length)| open.assuming.truncate(length));
    }

    pub fn start_iteration(&mut self, iteration: Variable, overwritten: BTreeSet<Region>) {
        self.loops.push(OpenLoop { iteration, first_store: self.all.len(), overwritten, assuming: Vec::new() });
    }

    /// Gives the arrays in which a load may have met the store of an earlier iteration after all.
    pub fn end_loop(&mut self, cx: &mut Context) -> BTreeSet<Region> {
        let mut overwritten = BTreeSet::new();
        let Some(open) = self.loops.pop() else { return overwritten };
        self.all[open.first_store..].iter_mut().for_each(|store| store.iterations.push(open.iteration));
        for store in &self.all[open.first_store..] {
            for &((region, offset), guard) in open.assuming.iter().filter(|load| load.0.0 == store.address.0) {
                let any_writer = self.any_writer(cx, store, &[]);
                let (hits, own) = (self.hits(cx, store, &any_writer, offset), any_writer[any_writer.len() - 1].1);
                let is_earlier = cx.terms.less(own, open.iteration.term);
                let meets = cx.terms.and(hits, is_earlier);
                if !overwritten.contains(&region) && !cx.follows(guard, !meets) {
                    overwritten.insert(region);
                }
            }
        }
        overwritten
    }

    /// The indices in which the maker of a store may differ from the thread that loads.
    fn indices(&self, store: &Store) -> Vec<Index> {
        let others: &[&[Index]] = match space(self.kernel, store.address.0) {
            Space::Local => &[],
            Space::Shared => &[&self.thread],
            Space::Global | Space::Constant => &[&self.thread, &self.block],
        };
        let iterations = store.iterations.iter().map(|&variable| Index { variable, extent: None });
        others.concat().into_iter().chain(iterations).collect()
    }

    /// The thread that made the store last, if any did.
    fn any_writer(&self, cx: &mut Context, store: &Store, args: &[Term]) -> Vec<(Variable, Term)> {
        let signature = Signature::integer("writer", Level::Thread, Bounds::ANY);
        let fresh = |index: Index| (index.variable, cx.terms.unknown(signature.clone(), args));
        self.indices(store).into_iter().map(fresh).collect()
    }

    /// That the `writer` makes the store, and at this offset.
    fn hits(&self, cx: &mut Context, store: &Store, writer: &[(Variable, Term)], offset: Term) -> Fact {
        let own = cx.terms.replace(store.address.1, writer);
        let facts =
            [cx.terms.keep_bounds(writer), cx.terms.replace_in_fact(store.guard, writer), cx.terms.equal(own, offset)];
        cx.terms.all(&facts)
    }

    fn case(&self, cx: &mut Context, store: &Store, writer: &[(Variable, Term)], offset: Term) -> Case {
        let as_writer = cx.terms.substitution(None, writer);
        (self.hits(cx, store, writer, offset), store.value.substitute(&mut cx.terms, as_writer))
    }

    /// Adds the cases for the stores in `range`, the last first. True if they leave no other.
    fn look_back(
        &self,
        cx: &mut Context,
        range: &[Store],
        address: Address,
        guard: Fact,
        cases: &mut Vec<Case>,
    ) -> bool {
        let (offset, args) = (address.1, [vec![address.1], self.instance_terms()].concat());
        let stores: Vec<&Store> = range.iter().rev().filter(|store| store.address.0 == address.0).collect();
        // The stores of a loop come in no one order, so any of them may be the last.
        for alike in stores.chunk_by(|a, b| !a.iterations.is_empty() && !b.iterations.is_empty()) {
            let mut guessed = Vec::new();
            for store in alike {
                let writer = writers::guess(cx, &self.indices(store), store.address.1, offset, guard);
                let (own, is_once) = (self.case(cx, store, &writer, offset), store.iterations.is_empty());
                if is_once && cx.follows(guard, own.0) {
                    cases.push((Fact::TRUE, own.1));
                    return true;
                }
                let any_writer = self.any_writer(cx, store, &args);
                let other = self.case(cx, store, &any_writer, offset);
                let (is_missed, is_hit) = (!other.0, cx.terms.and(guard, other.0));
                if cx.follows(guard, is_missed) {
                    continue;
                } else if !is_once {
                    cases.push(other);
                    guessed.push(own);
                } else {
                    cases.push(own);
                    cases.extend((!cx.follows(is_hit, own.0)).then_some(other));
                }
            }
            cases.extend(guessed);
        }
        false
    }

    /// What a load would see, without recording one.
    pub fn read(&mut self, cx: &mut Context, address: Address, ty: Ty, guard: Fact) -> Result<Value, Reason> {
        self.note_width(address.0, ty)?;
        let (mut cases, mut end, mut is_unknown) = (Vec::new(), self.all.len(), false);
        for depth in (0..=self.loops.len()).rev() {
            let start = depth.checked_sub(1).map_or(0, |inner| self.loops[inner].first_store);
            if self.look_back(cx, &self.all[start..end], address, guard, &mut cases) || depth == 0 {
                break;
            }
            let open = &mut self.loops[depth - 1];
            is_unknown = open.overwritten.contains(&address.0);
            if is_unknown {
                break;
            }
            let goes_on = cases.iter().fold(guard, |all, case| cx.terms.and(all, !case.0));
            open.assuming.push((address, goes_on));
            end = start;
        }
        let untouched = initial(cx, self.kernel, address, ty).filter(|_| !is_unknown);
        let untouched = untouched
            .unwrap_or_else(|| Value::arbitrary(cx, "unknown", ty, &[vec![address.1], self.instance_terms()].concat()));
        spend(cx, self.all.len() as u64)?;
        Ok(cases
            .into_iter()
            .rev()
            .fold(untouched, |older, (applies, value)| Value::choose(cx, applies, value, older, ty)))
    }

    fn note_width(&mut self, region: Region, ty: Ty) -> Result<(), Reason> {
        if *self.widths.entry(region).or_insert(ty.bytes()) == ty.bytes() { Ok(()) } else { Err(Reason::MixedWidths) }
    }
}

impl Memory for Stores<'_> {
    fn load(&mut self, cx: &mut Context, address: Address, ty: Ty, guard: Fact) -> Result<Value, Reason> {
        self.control.extend([address.1, cx.terms.flag(guard)]);
        self.read(cx, address, ty, guard)
    }

    fn store(&mut self, cx: &mut Context, address: Address, ty: Ty, value: Value, guard: Fact) -> Result<(), Reason> {
        self.control.extend([address.1, cx.terms.flag(guard)]);
        self.all.push(Store { address, ty, value, guard, iterations: Vec::new() });
        self.note_width(address.0, ty)
    }

    fn arbitrary(&mut self, cx: &mut Context, ty: Ty) -> Value {
        Value::arbitrary(cx, "unknown", ty, &self.instance_terms())
    }
}
