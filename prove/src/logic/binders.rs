//! Sums over a range, and facts about all of a range.

use super::range::Bounds;
use super::terms::{AtomKind, Binder, Fact, FactKind, Level, Signature, Term, Terms, Variable};

impl Terms {
    /// Binders at one depth share their variable, which makes equal sums one term.
    pub fn bound_variable(&mut self, depth: usize) -> Variable {
        while self.bound.len() <= depth {
            let variable = self.any_integer("index");
            self.bound.push(variable);
        }
        self.bound[depth]
    }

    pub fn any_integer(&mut self, name: &str) -> Variable {
        self.variable(Signature::integer(name, Level::Thread, Bounds::ANY))
    }

    pub fn sum(&mut self, sum: Binder<Term>) -> Term {
        let is_empty = sum.body == Term::ZERO || self.at_most(sum.to, sum.from) == Fact::TRUE;
        if is_empty { Term::ZERO } else { self.atom(AtomKind::Sum(sum)) }
    }

    pub fn for_all(&mut self, all: Binder<Fact>) -> Fact {
        if all.body == Fact::TRUE || self.at_most(all.to, all.from) == Fact::TRUE {
            return Fact::TRUE;
        }
        let parts = [self.attributes(all.from), self.attributes(all.to), self.fact_attributes(all.body)];
        self.fact(FactKind::ForAll(all), parts)
    }

    /// The term of a sum for one value of its variable.
    pub fn addend(&mut self, sum: Binder<Term>, at: Term) -> Term {
        self.replace(sum.body, &[(sum.variable, at)])
    }

    /// What a `forall` says of one value of its variable.
    pub fn instance(&mut self, all: Binder<Fact>, at: Term) -> Fact {
        let (applies, body) =
            (self.between(at, all.from, all.to), self.replace_in_fact(all.body, &[(all.variable, at)]));
        self.implies(&[applies], body)
    }

    /// A new constant, for the value at which a statement about a range fails if it does.
    pub fn skolem(&mut self) -> Term {
        self.unknown(Signature::integer("exception", Level::Thread, Bounds::ANY), &[])
    }

    /// Facts of which one can hold exactly if `fact` can fail. Each outer `forall` gets a constant of its own.
    pub fn violations(&mut self, fact: Fact) -> Vec<Fact> {
        let mut violations = Vec::new();
        for &part in self.conjuncts(fact).iter() {
            match self.fact_kind(part) {
                FactKind::ForAll(all) if !part.is_negated() => {
                    let at = self.skolem();
                    let applies = self.between(at, all.from, all.to);
                    let body = self.replace_in_fact(all.body, &[(all.variable, at)]);
                    violations.extend(self.violations(body).into_iter().map(|it| self.and(applies, it)));
                }
                _ => violations.push(!part),
            }
        }
        violations
    }
}
