//! Puts terms in the place of variables, and turns one thread's terms into another's.
//!
//! A term was simplified by the bounds of its variables, so the result is right only where each new term keeps to the
//! bounds of the variable that it replaces.

use num_rational::Ratio;

use super::terms::{
    Atom, AtomKind, Attributes, Binder, Fact, FactKind, Level, Rule, Substitution, Substitutions, Term, Terms, Variable,
};

impl Terms {
    /// Besides putting in the `values`, gives the second thread its own symbols from the level `second_from` on.
    pub fn substitution(&mut self, second_from: Option<Level>, values: &[(Variable, Term)]) -> Substitution {
        let Substitutions { rules, ids, .. } = &mut self.substitutions;
        *ids.entry(Rule { second_from, values: values.to_vec() }).or_insert_with_key(|rule| {
            rules.push(rule.clone());
            Substitution(rules.len() as u32 - 1)
        })
    }

    pub fn replace(&mut self, term: Term, values: &[(Variable, Term)]) -> Term {
        let substitution = self.substitution(None, values);
        self.substitute(substitution, term)
    }

    pub fn replace_in_fact(&mut self, fact: Fact, values: &[(Variable, Term)]) -> Fact {
        let substitution = self.substitution(None, values);
        self.substitute_fact(substitution, fact)
    }

    /// That each new term lies within the bounds of the variable that it replaces.
    pub fn keep_bounds(&mut self, values: &[(Variable, Term)]) -> Fact {
        let each = Vec::from_iter(values.iter().map(|&(old, new)| self.within(new, self.range(old.term))));
        self.all(&each)
    }

    fn rule(&self, substitution: Substitution) -> &Rule {
        &self.substitutions.rules[substitution.0 as usize]
    }

    fn may_change(&self, substitution: Substitution, attributes: Attributes) -> bool {
        let Rule { second_from, values } = self.rule(substitution);
        second_from.is_some_and(|level| attributes.level >= level) || (attributes.has_variables && !values.is_empty())
    }

    pub fn substitute(&mut self, substitution: Substitution, term: Term) -> Term {
        if !self.may_change(substitution, self.attributes(term)) {
            return term;
        }
        let (mut kept, mut addends) = (Vec::new(), Vec::new());
        for &(product, scale) in self.parts(term).iter() {
            if self.may_change(substitution, self.product_attributes(product)) {
                let factors = self.factors(product);
                let factors = Vec::from_iter(factors.iter().map(|&atom| self.substitute_atom(substitution, atom)));
                addends.push((scale, factors[1..].iter().fold(factors[0], |all, &factor| self.mul(all, factor))));
            } else {
                kept.push((product, scale));
            }
        }
        addends.push((1, self.of_parts(kept)));
        let numerator = self.linear(&addends);
        match self.denominator(term) {
            1 => numerator,
            denominator => {
                let inverse = self.fraction(Ratio::new_raw(1, denominator));
                self.mul(numerator, inverse)
            }
        }
    }

    fn substitute_atom(&mut self, substitution: Substitution, atom: Atom) -> Term {
        if !self.may_change(substitution, self.atom_attributes(atom)) {
            return self.of_atom(atom);
        } else if let Some(&known) = self.substitutions.atoms.get(&(substitution, atom)) {
            return known;
        }
        let kind = self.kind(atom);
        let new = Vec::from_iter(kind.operands().into_iter().map(|operand| self.substitute(substitution, operand)));
        let result = match kind {
            AtomKind::Apply { symbol, second, .. } => {
                let Rule { second_from, values } = self.rule(substitution);
                if let Some(&(_, value)) = values.iter().find(|(variable, _)| variable.symbol == symbol) {
                    return value;
                }
                let second = second || second_from.is_some_and(|level| self.signature(symbol).level >= level);
                self.atom(AtomKind::Apply { symbol, second, args: new.into() })
            }
            AtomKind::Flag(fact) => {
                let fact = self.substitute_fact(substitution, fact);
                self.flag(fact)
            }
            AtomKind::Choice(fact, ..) => {
                let fact = self.substitute_fact(substitution, fact);
                self.choose(fact, new[0], new[1])
            }
            AtomKind::Min(_) => new[1..].iter().fold(new[0], |all, &operand| self.min(all, operand)),
            AtomKind::Bitwise(op, _) => new[1..].iter().fold(new[0], |all, &operand| self.bitwise(op, all, operand)),
            AtomKind::Div(_, by) => self.div(new[0], by),
            AtomKind::Mod(_, by) => self.modulo(new[0], by),
            AtomKind::Quotient(..) => self.quotient(new[0], new[1]),
            AtomKind::Remainder(..) => self.remainder(new[0], new[1]),
            AtomKind::Sum(Binder { variable, body, .. }) => {
                let inside = self.without(substitution, variable);
                let body = self.substitute(inside, body);
                self.sum(Binder { variable, from: new[0], to: new[1], body })
            }
            AtomKind::Boxed(_) => self.atom(AtomKind::Boxed(new[0])),
        };
        self.substitutions.atoms.insert((substitution, atom), result);
        result
    }

    pub fn substitute_fact(&mut self, substitution: Substitution, fact: Fact) -> Fact {
        if !self.may_change(substitution, self.fact_attributes(fact)) {
            return fact;
        }
        let key = (substitution, fact.positive());
        let result = match (self.substitutions.facts.get(&key), self.fact_kind(fact)) {
            (Some(&known), _) => known,
            (None, FactKind::AtMostZero(term)) => {
                // A bound that has since narrowed its own term would vanish if it were built again.
                let new = self.substitute(substitution, term);
                if new == term { fact.positive() } else { self.at_most_zero(new) }
            }
            (None, FactKind::All(members)) => {
                let members = Vec::from_iter(members.iter().map(|&it| self.substitute_fact(substitution, it)));
                self.all(&members)
            }
            (None, FactKind::ForAll(Binder { variable, from, to, body })) => {
                let [from, to] = [from, to].map(|end| self.substitute(substitution, end));
                let inside = self.without(substitution, variable);
                let body = self.substitute_fact(inside, body);
                self.for_all(Binder { variable, from, to, body })
            }
        };
        self.substitutions.facts.insert(key, result);
        result.negated_if(fact.is_negated())
    }

    /// For the body of a binder, whose own variable stays.
    fn without(&mut self, substitution: Substitution, bound: Variable) -> Substitution {
        let Rule { second_from, mut values } = self.rule(substitution).clone();
        values.retain(|&(variable, _)| variable != bound);
        self.substitution(second_from, &values)
    }
}
