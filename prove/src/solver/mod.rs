//! Puts to Z3 the questions that simplification leaves open. Its budgets count Z3's own units of work.
//!
//! A question goes to linear integer arithmetic first, unless it has a bitwise operation on two unknowns; then it goes
//! to bit-vectors first. The other gets it if the first gives no answer that is sure.

mod bits;
mod integers;
mod lemmas;
mod witness;

use cufix_ir::InstId;
use rustc_hash::{FxHashMap, FxHashSet};
use z3::ast::Bool;
use z3::{Config, Params, SatResult, Solver, StatisticsValue, Tactic};

use self::bits::Bits;
use self::integers::Integers;
use self::lemmas::Known;
pub use self::witness::Witness;
use crate::regions::Overlap;
use crate::term::{Atom, AtomKind, Contents, Fact, Symbol, Terms};
use crate::threads::Apart;
use crate::trace::Trace;

const WORK_PER_QUESTION: u64 = 200_000;
/// Charged for building a question, which Z3 does not count.
const WORK_PER_ATOM: u64 = 60;
const REFINEMENTS: usize = 4;

/// Something that must be impossible.
#[derive(Clone, Copy, Debug)]
pub struct Doubt {
    pub fact: Fact,
    /// The part of `fact` that most often is impossible by itself, given the threads' indices.
    pub focus: Option<Fact>,
    pub apart: Apart,
    pub concern: Concern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Concern {
    Conflict(InstId, InstId, Overlap),
    Divergence(InstId),
    Reach(InstId),
}

/// A doubt that stands, with an example unless the budget ran out.
pub struct Standing {
    pub concern: Concern,
    pub witness: Option<Witness>,
}

/// The work that is left.
pub struct Budget(pub u64);

/// How much to find out about the doubts that stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// One try at the first, in one encoding.
    Glance,
    First,
    /// Up to this many, each with values small enough to simulate where there are such.
    Examples(usize),
}

/// Empty if no doubt can hold.
pub fn standing(trace: &mut Trace, doubts: &[Doubt], wanted: Wanted, budget: &mut Budget) -> Vec<Standing> {
    if doubts.is_empty() {
        return Vec::new();
    }
    // A context of its own keeps the answers independent of what the thread solved before.
    z3::with_z3_config(&Config::new(), || {
        let mut session = Session { spent: 0, budget, cores: FxHashMap::default() };
        let (mut found, mut asked) = (Vec::<Standing>::new(), FxHashSet::default());
        for doubt in doubts {
            if found.iter().all(|it| it.concern != doubt.concern)
                && asked.insert(doubt.fact)
                && !session.settles_core(trace, doubt)
            {
                found.extend(session.ask(trace, doubt, wanted));
            }
            let most = if let Wanted::Examples(most) = wanted { most } else { 1 };
            if found.len() >= most || found.last().is_some_and(|it| it.witness.is_none()) {
                break;
            }
        }
        found
    })
}

/// A way to write facts for Z3.
trait Encoding {
    fn fact(&mut self, terms: &Terms, fact: Fact) -> Bool;

    fn value(&mut self, terms: &Terms, model: &z3::Model, atom: Atom) -> Option<i128>;

    /// Whether the model rests on something that the encoding left out. If so, it is now ruled out.
    fn refine(&mut self, _: &mut Terms, _: &z3::Model, _: &Contents) -> bool {
        false
    }
}

enum Answer {
    Impossible,
    Example(Witness),
    /// With an example that may not be a true one.
    Unsure(Option<Witness>),
}

struct Session<'a> {
    spent: u64,
    /// Whether each is impossible.
    cores: FxHashMap<Fact, bool>,
    budget: &'a mut Budget,
}

impl Session<'_> {
    /// Tries the doubt without the conditions on unknowns that its focus does not mention. Many doubts share that core.
    fn settles_core(&mut self, trace: &mut Trace, doubt: &Doubt) -> bool {
        let Some(focus) = doubt.focus else { return false };
        let (inputs, terms, mut contents) = (&trace.inputs, &mut trace.words.terms, Contents::default());
        contents.add_fact(terms, focus);
        let indices = if doubt.apart == Apart::WithinBlock { inputs.thread } else { inputs.block };
        indices.into_iter().for_each(|index| contents.add_term(terms, index));
        let wanted: FxHashSet<Symbol> = contents.symbols(terms).collect();
        let is_near = |&fact: &Fact| {
            let mut own = Contents::default();
            own.add_fact(terms, fact);
            own.symbols(terms).all(|symbol| wanted.contains(&symbol))
        };
        let near: Vec<Fact> = terms.conjuncts(doubt.fact).iter().copied().filter(is_near).collect();
        let core = terms.all(&near);
        if core != doubt.fact && !self.cores.contains_key(&core) {
            let is_settled = self.ask(trace, &Doubt { fact: core, ..*doubt }, Wanted::Glance).is_none();
            self.cores.insert(core, is_settled);
        }
        self.cores.get(&core) == Some(&true)
    }

    fn ask(&mut self, trace: &mut Trace, doubt: &Doubt, wanted: Wanted) -> Option<Standing> {
        let known = Known::about_loops(trace, doubt);
        let has_bits =
            known.contents.atoms.iter().any(|&atom| matches!(trace.words.terms.kind(atom), AtomKind::And(..)));
        let mut witness = None;
        for as_bits in [has_bits, !has_bits].into_iter().filter(|_| !trace.words.terms.overflowed).collect::<Vec<_>>() {
            let answer = if as_bits {
                // Not `sat`: in Z3 4.8.12 it can run on for ever, past its budget and any time-out.
                let solver = ["ackermannize_bv", "simplify", "bit-blast", "smt"]
                    .into_iter()
                    .fold(Tactic::new("simplify"), |all, next| all.and_then(&Tactic::new(next)))
                    .solver();
                let Some(mut bits) = Bits::new(&solver, &trace.words.terms, &known.contents) else { continue };
                self.budget.0 = self.budget.0.saturating_sub(bits.gates);
                self.answer(&solver, &mut bits, trace, doubt, &known, wanted)
            } else {
                let (solver, known) =
                    (Tactic::new("smt").solver(), known.clone().with_arithmetic(&mut trace.words.terms));
                self.answer(&solver, &mut Integers::new(&solver), trace, doubt, &known, wanted)
            };
            match answer {
                Answer::Impossible => return None,
                Answer::Example(example) => return Some(Standing { concern: doubt.concern, witness: Some(example) }),
                Answer::Unsure(_) if wanted == Wanted::Glance => break,
                Answer::Unsure(example) => witness = witness.or(example),
            }
        }
        Some(Standing { concern: doubt.concern, witness })
    }

    fn answer(
        &mut self,
        solver: &Solver,
        encoding: &mut dyn Encoding,
        trace: &mut Trace,
        doubt: &Doubt,
        known: &Known,
        wanted: Wanted,
    ) -> Answer {
        let Known { facts, contents } = known;
        self.budget.0 = self.budget.0.saturating_sub(WORK_PER_ATOM * (contents.atoms.len() + facts.len()) as u64);
        facts.iter().for_each(|&fact| solver.assert(encoding.fact(&trace.words.terms, fact)));
        let mut solve = |trace: &mut Trace, encoding: &mut dyn Encoding| {
            let mut example = None;
            for _ in 0..if wanted == Wanted::Glance { 1 } else { REFINEMENTS } {
                let model = match self.check(solver) {
                    SatResult::Unsat => return Answer::Impossible,
                    SatResult::Sat => solver.get_model(),
                    SatResult::Unknown => None,
                };
                let Some(model) = model else { break };
                let found = Witness::read(&model, encoding, trace, doubt.apart, contents);
                if !encoding.refine(&mut trace.words.terms, &model, contents) {
                    return Answer::Example(found);
                }
                example = Some(found);
            }
            Answer::Unsure(example)
        };
        let mut answer = solve(trace, encoding);
        for limit in [1 << 21, 1 << 11].into_iter().filter(|_| matches!(wanted, Wanted::Examples(_))) {
            let (Answer::Example(example) | Answer::Unsure(Some(example))) = &answer else { break };
            if example.largest <= limit && matches!(answer, Answer::Example(_)) {
                continue;
            }
            let small = witness::kept_small(&mut trace.words.terms, contents, limit);
            solver.assert(encoding.fact(&trace.words.terms, small));
            match solve(trace, encoding) {
                smaller @ (Answer::Example(_) | Answer::Unsure(Some(_))) => answer = smaller,
                _ => break,
            }
        }
        answer
    }

    fn check(&mut self, solver: &Solver) -> SatResult {
        if self.budget.0 == 0 {
            return SatResult::Unknown;
        }
        let mut params = Params::new();
        params.set_u32("rlimit", self.budget.0.min(WORK_PER_QUESTION) as u32);
        // The older simplex is the quicker one on index arithmetic, and counts its work more evenly.
        params.set_u32("arith.solver", 2);
        solver.set_params(&params);
        let answer = solver.check();
        let spent = match solver.get_statistics().value("rlimit count") {
            Some(StatisticsValue::UInt(count)) => count.into(),
            _ => self.spent + WORK_PER_QUESTION,
        };
        self.budget.0 = self.budget.0.saturating_sub(spent.saturating_sub(self.spent));
        self.spent = spent;
        answer
    }
}
