//! Puts to Z3 the questions that simplification leaves open. Its budgets count Z3's own units of work.

mod encode;
mod lemmas;
mod witness;

use cufix_ir::InstId;
use rustc_hash::FxHashSet;
use z3::{Config, Params, SatResult, Solver, StatisticsValue};

use self::encode::{Encoder, number};
pub use self::witness::Witness;
use crate::regions::Overlap;
use crate::term::{Contents, Fact};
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
        let solver = z3::Tactic::new("smt").solver();
        let mut session = Session { solver: &solver, spent: 0, budget };
        let (mut found, mut asked) = (Vec::<Standing>::new(), FxHashSet::default());
        for doubt in doubts {
            if found.iter().all(|it| it.concern != doubt.concern) && asked.insert(doubt.fact) {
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

struct Session<'a> {
    solver: &'a Solver,
    spent: u64,
    budget: &'a mut Budget,
}

impl Session<'_> {
    fn ask(&mut self, trace: &mut Trace, doubt: &Doubt, wanted: Wanted) -> Option<Standing> {
        let stands = |witness| Some(Standing { concern: doubt.concern, witness });
        let (facts, contents) = lemmas::with_lemmas(trace, doubt);
        if trace.words.terms.overflowed {
            return stands(None);
        }
        self.budget.0 = self.budget.0.saturating_sub(WORK_PER_ATOM * (contents.atoms.len() + facts.len()) as u64);
        let solver = self.solver;
        solver.reset();
        let mut encoder = Encoder::new(solver);
        facts.iter().for_each(|&fact| solver.assert(encoder.fact(&trace.words.terms, fact)));
        let mut witness = match self.solve(trace, &mut encoder, &contents) {
            SatResult::Unsat => return None,
            SatResult::Unknown => return stands(None),
            SatResult::Sat => Witness::read(solver, &mut encoder, trace, doubt.apart, &contents),
        };
        for limit in [1 << 21, 1 << 11].into_iter().filter(|_| wanted != Wanted::First) {
            witness::keep_small(solver, &mut encoder, trace, &contents, limit);
            if self.solve(trace, &mut encoder, &contents) != SatResult::Sat {
                break;
            }
            witness = Witness::read(solver, &mut encoder, trace, doubt.apart, &contents).or(witness);
        }
        stands(witness)
    }

    /// Where a model gives a product the wrong value, says what it is for that value of its first factor, and asks again.
    fn solve(&mut self, trace: &mut Trace, encoder: &mut Encoder, contents: &Contents) -> SatResult {
        for _ in 0..REFINEMENTS {
            let answer = self.check();
            let Some(model) = (answer == SatResult::Sat).then(|| self.solver.get_model()).flatten() else {
                return answer;
            };
            let (terms, mut is_exact) = (&mut trace.words.terms, true);
            for &product in &contents.products {
                let factors = terms.factors(product);
                let rest = terms.product(factors[1..].to_vec());
                let parts =
                    [encoder.atom(terms, factors[0]), encoder.product(terms, rest), encoder.product(terms, product)];
                let values = parts.each_ref().map(|part| witness::value(&model, part));
                if let [Some(first), Some(rest), Some(whole)] = values
                    && first.checked_mul(rest) != Some(whole)
                {
                    is_exact = false;
                    for (own, value, other) in [(&parts[0], first, &parts[1]), (&parts[1], rest, &parts[0])] {
                        self.solver.assert(own.eq(number(value)).implies(parts[2].eq(number(value) * other)));
                    }
                }
            }
            if is_exact {
                return answer;
            }
        }
        self.check()
    }

    fn check(&mut self) -> SatResult {
        if self.budget.0 == 0 {
            return SatResult::Unknown;
        }
        let mut params = Params::new();
        params.set_u32("rlimit", self.budget.0.min(WORK_PER_QUESTION) as u32);
        self.solver.set_params(&params);
        let answer = self.solver.check();
        let spent = match self.solver.get_statistics().value("rlimit count") {
            Some(StatisticsValue::UInt(count)) => count.into(),
            _ => self.spent + WORK_PER_QUESTION,
        };
        self.budget.0 = self.budget.0.saturating_sub(spent.saturating_sub(self.spent));
        self.spent = spent;
        answer
    }
}
