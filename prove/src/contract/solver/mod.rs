//! What is known while one kernel is verified, and the questions put to Z3. Budgets count work.

mod lemmas;
mod script;

use cufix_ir::{Pure, Ty};
use rustc_hash::{FxHashMap, FxHashSet};
use z3::ast::{Int, Real};
use z3::{Params, SatResult, StatisticsValue, Tactic};

pub use self::script::Products;
use super::algebra::{Bounds, FALSE, Function, Node, Sort, TRUE, Term, Terms};
use super::{Array, Claim, Script};

/// In Z3's units of work.
const CONDITION_WORK: u64 = 6_000_000;
const SIDE_WORK: u64 = 400_000;
const SOLVER_WORK: u64 = 40_000_000;
/// Charged for each byte of a question, which Z3 does not count.
const BYTE_WORK: u64 = 2;
const MOST_BYTES: usize = 4 << 20;
/// Z3 counts its work on products and on bits loosely, so it gets only small questions of that kind.
const MOST_EXACT_BYTES: usize = 16 << 10;
const MOST_STEP: i128 = 32;
/// Instructions run, and operands of the terms built.
const TERM_WORK: u64 = 20_000_000;

/// What to do where a value's bounds do not show that it fits its type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubts {
    /// Write the wrap-around out.
    Stand,
    /// Ask Z3 first.
    Asked,
    /// Take it to fit. Only for a run that makes guesses, which another run checks.
    Waived,
}

pub enum Answer {
    Impossible,
    Possible(Model),
    Unknown,
}

pub struct Model {
    model: z3::Model,
    /// The applications of unknown functions in the question.
    pub unknowns: Vec<Term>,
}

pub struct Logic {
    pub terms: Terms,
    /// They hold throughout the launch.
    pub premises: Vec<Term>,
    /// For a function, facts that hold for all values of some variables, which its arguments stand for.
    pub axioms: FxHashMap<Function, Vec<(Vec<Term>, Term)>>,
    pub doubts: Doubts,
    /// The launch's variables.
    pub sizes: FxHashSet<Function>,
    /// The contents of each array before the launch, by byte offset.
    pub inputs: FxHashMap<(Array, Ty), Function>,
    pub library: FxHashMap<Pure, Function>,
    /// The variables of nested sums and `forall`s. Sharing them makes equal sums one term.
    pub bound: Vec<Term>,
    /// By how many terms a sum may grow in one round of a loop.
    longest_step: i128,
    /// The questions so far, if they are wanted.
    pub scripts: Option<Vec<Script>>,
    settled: FxHashMap<Term, bool>,
    counted: u64,
    spent: u64,
}

impl Logic {
    pub fn new(doubts: Doubts, keeps_scripts: bool) -> Logic {
        Logic {
            terms: Terms::new(),
            premises: Vec::new(),
            axioms: FxHashMap::default(),
            doubts,
            sizes: FxHashSet::default(),
            inputs: FxHashMap::default(),
            library: FxHashMap::default(),
            bound: Vec::new(),
            longest_step: 1,
            scripts: keeps_scripts.then(Vec::new),
            settled: FxHashMap::default(),
            counted: 0,
            spent: 0,
        }
    }

    pub fn spend(&mut self, steps: u64) -> Result<(), String> {
        self.terms.work = self.terms.work.saturating_add(steps);
        match self.terms.work > TERM_WORK {
            true => Err("the budget for symbolic execution ran out; a smaller launch may fit".to_owned()),
            false => Ok(()),
        }
    }

    /// Whether the term is the same for all threads, at all times.
    pub fn is_size(&self, term: Term) -> bool {
        !self.terms.mentions(term, |part| self.terms.function_of(part).is_some_and(|it| !self.sizes.contains(&it)))
    }

    /// A loop counts by this much, or has this many rounds.
    pub fn note_step(&mut self, step: i128) {
        if step <= MOST_STEP {
            self.longest_step = self.longest_step.max(step);
        }
    }

    pub fn bound_variable(&mut self, depth: usize) -> Term {
        while self.bound.len() <= depth {
            self.bound.push(self.terms.fresh("index", Sort::Integer, Bounds::ANY, &[]));
        }
        self.bound[depth]
    }

    /// A side condition, which lets a term be simpler where `guard` holds.
    pub fn follows(&mut self, guard: Term, fact: Term) -> bool {
        let broken = self.terms.and_not(guard, fact);
        match self.doubts {
            _ if broken == FALSE => true,
            Doubts::Stand => false,
            Doubts::Asked => self.rules_out(broken),
            Doubts::Waived => fact != FALSE,
        }
    }

    pub fn rules_out(&mut self, fact: Term) -> bool {
        if fact != FALSE && !self.settled.contains_key(&fact) {
            let is_impossible = matches!(self.ask(fact, Products::Abstract, None), Answer::Impossible);
            self.settled.insert(fact, is_impossible);
        }
        fact == FALSE || self.settled[&fact]
    }

    /// New premises may settle them.
    pub fn forget_open_questions(&mut self) {
        self.settled.retain(|_, is_impossible| *is_impossible);
    }

    pub fn ask_about_premises(&mut self) -> Answer {
        self.ask(TRUE, Products::Abstract, None)
    }

    /// The ways in which a condition can fail, with a variable of its own for each outer `forall`.
    pub fn failures(&mut self, condition: Term) -> Vec<Term> {
        let mut failures = Vec::new();
        for &part in self.terms.conjuncts(condition).iter() {
            let Node::Over([variable, from, to, body]) = *self.terms.node(part) else {
                failures.push(self.terms.not(part));
                continue;
            };
            let exception = self.terms.fresh("exception", Sort::Integer, Bounds::ANY, &[]);
            let (applies, body) =
                (self.terms.in_range(exception, from, to), self.terms.substitute(body, &[(variable, exception)]));
            failures.extend(self.failures(body).into_iter().map(|failure| self.terms.and(applies, failure)));
        }
        failures
    }

    /// Whether `fact` can hold. The failure of a `claim` gets more work than a side condition.
    pub fn ask(&mut self, fact: Term, products: Products, claim: Option<&Claim>) -> Answer {
        if self.spent > SOLVER_WORK || self.spend(0).is_err() {
            return if fact == FALSE { Answer::Impossible } else { Answer::Unknown };
        }
        let facts = if fact == FALSE { vec![fact] } else { self.with_lemmas([&self.premises[..], &[fact]].concat()) };
        let text = script::write(&self.terms, &facts, products);
        let answer = match text.len() {
            _ if fact == FALSE => Answer::Impossible,
            MOST_BYTES.. => Answer::Unknown,
            MOST_EXACT_BYTES.. if products == Products::Exact => Answer::Unknown,
            _ => self.solve(&text, &facts, products, if claim.is_some() { CONDITION_WORK } else { SIDE_WORK }),
        };
        self.spent += BYTE_WORK * text.len() as u64;
        let is_impossible = matches!(answer, Answer::Impossible);
        if let Some(scripts) = self.scripts.as_mut().filter(|_| claim.is_some() || is_impossible) {
            scripts.push(Script { claim: claim.cloned(), text: text + "(check-sat)\n" });
        }
        answer
    }

    fn solve(&mut self, text: &str, facts: &[Term], products: Products, limit: u64) -> Answer {
        let steps = ["solve-eqs", "simplify", "smt"].into_iter();
        let solver = steps.fold(Tactic::new("simplify"), |all, next| all.and_then(&Tactic::new(next))).solver();
        let mut params = Params::new();
        params.set_u32("rlimit", if products == Products::Exact { limit.min(SIDE_WORK) } else { limit } as u32);
        params.set_u32("arith.solver", 2);
        solver.set_params(&params);
        solver.from_string(text);
        let result = solver.check();
        let counted = match solver.get_statistics().value("rlimit count") {
            Some(StatisticsValue::UInt(count)) => count.into(),
            _ => self.counted + limit,
        };
        self.spent += counted.saturating_sub(std::mem::replace(&mut self.counted, counted));
        let model = match result {
            SatResult::Unsat => return Answer::Impossible,
            SatResult::Sat => solver.get_model(),
            SatResult::Unknown => None,
        };
        let mut unknowns = self.terms.below(facts, false, &mut FxHashSet::default());
        unknowns.retain(|&term| matches!(self.terms.node(term), Node::Apply(..)));
        model.map_or(Answer::Unknown, |model| Answer::Possible(Model { model, unknowns }))
    }
}

impl Model {
    /// The value of a term of the question, as the bits of a type.
    pub fn bits(&self, terms: &Terms, term: Term, ty: Ty) -> Option<u64> {
        let name = script::name(terms, term);
        if terms.sort(term) == Sort::Real {
            return Some(ty.nearest(self.model.eval(&Real::new_const(name), true)?.approx_f64()));
        } else if let Some(value) = terms.whole(term) {
            return Some(value as u64 & ty.mask());
        }
        let value = self.model.eval(&Int::new_const(name), true)?;
        value.as_u64().or(value.as_i64().map(|signed| signed as u64)).map(|bits| bits & ty.mask())
    }
}
