//! What a symbolic run builds on and adds to: terms, premises, and the solver that reasons from them.

use cufix_ir::address::BufferId;
use cufix_ir::{Pure, Ty};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::logic::solver::{Answer, Method, Query, Solver};
use crate::logic::{Atom, Fact, Signature, Symbol, Term, Terms};

/// In Z3's units of work.
const SIDE_CONDITION_WORK: u64 = 400_000;

/// What becomes of integer arithmetic that leaves its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// Everything wraps around, as on the device.
    Wraps,
    /// Signed overflow and division by zero are taken not to happen, since C++ leaves them undefined.
    Undefined,
    /// Besides, a value that fits its type while grids, sizes and iteration counts are small is taken to fit always.
    UsuallyAbsent,
}

/// How hard to try a fact that would make a term simpler, such as that a value fits its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SideConditions {
    /// It holds only if simplification shows it.
    Simplified,
    Solved,
    /// It holds unless it is plainly false. Only for a run that makes guesses, which another run checks.
    Assumed,
}

/// Memory whose contents before the launch are an input.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Array {
    Buffer(BufferId),
    /// A global variable, by its symbol.
    Variable(String),
}

pub struct Context {
    pub terms: Terms,
    pub solver: Solver,
    pub overflow: Overflow,
    pub side_conditions: SideConditions,
    /// They hold throughout the launch, and are part of every query that [`Context::check`] makes.
    pub premises: Vec<Fact>,
    /// Some value was taken to fit its type by [`Overflow::UsuallyAbsent`].
    pub assumed_no_overflow: bool,
    /// The atoms that were read as unsigned though their highest bit may be set.
    pub read_unsigned: FxHashSet<Atom>,
    /// The functions that give those contents by byte offset, for each type that they are read in.
    pub inputs: FxHashMap<(Array, Ty), Symbol>,
    functions: FxHashMap<Pure, Symbol>,
    /// For each fact that was tried, whether it is ruled out.
    tried: FxHashMap<Fact, bool>,
}

impl Context {
    pub fn new(overflow: Overflow, side_conditions: SideConditions, solver: Solver) -> Context {
        Context {
            terms: Terms::default(),
            solver,
            overflow,
            side_conditions,
            premises: Vec::new(),
            assumed_no_overflow: false,
            read_unsigned: FxHashSet::default(),
            inputs: FxHashMap::default(),
            functions: FxHashMap::default(),
            tried: FxHashMap::default(),
        }
    }

    /// An operation of which nothing is known but that equal operands give equal results.
    pub fn uninterpreted(&mut self, op: Pure, args: &[Term], signature: impl FnOnce() -> Signature) -> Term {
        let symbol = *self.functions.entry(op).or_insert_with(|| self.terms.declare(signature()));
        self.terms.apply(symbol, args)
    }

    pub fn is_operation(&self, symbol: Symbol) -> bool {
        self.functions.values().any(|&function| function == symbol)
    }

    /// A bound on a single product also narrows that product's range, which settles much without the solver.
    pub fn assume(&mut self, premise: Fact) {
        for &fact in self.terms.conjuncts(premise).iter() {
            if !self.premises.contains(&fact) {
                self.premises.push(fact);
            }
            if let Some((product, range)) = self.terms.as_bound(fact) {
                self.terms.narrow(product, range);
            }
        }
    }

    /// Whether `fact` can hold along with the premises.
    pub fn check(&mut self, fact: Fact, method: Method, work: u64, label: Option<usize>) -> Answer {
        let facts = [&self.premises[..], &[fact]].concat();
        self.solver.check(&mut self.terms, Query { label, ..Query::new(&facts, method, work) })
    }

    /// [`Context::check`], with the little work that a side condition gets.
    pub fn check_briefly(&mut self, fact: Fact, method: Method) -> Answer {
        self.check(fact, method, SIDE_CONDITION_WORK, None)
    }

    pub fn rules_out(&mut self, fact: Fact) -> bool {
        if fact != Fact::FALSE && !self.tried.contains_key(&fact) {
            let is_unsat = self.check_briefly(fact, Method::Scaling).is_unsat();
            self.tried.insert(fact, is_unsat);
        }
        fact == Fact::FALSE || self.tried[&fact]
    }

    /// Whether a side condition holds wherever `guard` does.
    pub fn follows(&mut self, guard: Fact, fact: Fact) -> bool {
        let violation = self.terms.and(guard, !fact);
        match self.side_conditions {
            _ if violation == Fact::FALSE => true,
            SideConditions::Simplified => false,
            SideConditions::Solved => self.rules_out(violation),
            SideConditions::Assumed => fact != Fact::FALSE,
        }
    }

    /// For when there are new premises, which may rule out what the old ones did not.
    pub fn forget_failed_attempts(&mut self) {
        self.tried.retain(|_, is_ruled_out| *is_ruled_out);
    }
}
