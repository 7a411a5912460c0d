//! Walks over terms, and puts terms in the place of variables.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Node, Term, Terms, UNIT};

impl Terms {
    /// The body of a sum or a `forall` counts only if `with_bodies`.
    pub fn operands(&self, term: Term, with_bodies: bool) -> Vec<Term> {
        match self.node(term) {
            Node::Polynomial(_, parts) => parts.iter().map(|part| part.0).filter(|&part| part != UNIT).collect(),
            Node::Product(all) | Node::Apply(_, all) | Node::Fold(_, _, all) | Node::All(all) => all.to_vec(),
            &Node::Choice(condition, yes, no) => vec![condition, yes, no],
            &Node::Quotient(dividend, divisor) => vec![dividend, divisor],
            Node::Over(all) => all[1..3 + usize::from(with_bodies)].to_vec(),
            Node::Boxed(inner)
            | Node::Wrapped(inner, ..)
            | Node::AsReal(inner)
            | Node::AtMostZero(inner)
            | Node::IsZero(inner)
            | Node::Not(inner) => vec![*inner],
        }
    }

    /// The roots and all below them that are not `seen` yet, operands first.
    pub fn below(&self, roots: &[Term], with_bodies: bool, seen: &mut FxHashSet<Term>) -> Vec<Term> {
        let (mut work, mut found) = (roots.to_vec(), Vec::new());
        while let Some(term) = work.pop() {
            if seen.insert(term) {
                found.push(term);
                work.extend(self.operands(term, with_bodies));
            }
        }
        found.sort();
        found
    }

    pub fn mentions(&self, term: Term, wanted: impl Fn(Term) -> bool) -> bool {
        self.below(&[term], true, &mut FxHashSet::default()).into_iter().any(wanted)
    }

    /// The result is right only where each new term keeps to the bounds of the variable that it replaces.
    pub fn substitute(&mut self, term: Term, pairs: &[(Term, Term)]) -> Term {
        self.rebuild(term, pairs, &mut pairs.iter().copied().collect())
    }

    fn rebuild(&mut self, term: Term, pairs: &[(Term, Term)], done: &mut FxHashMap<Term, Term>) -> Term {
        if let Some(&known) = done.get(&term) {
            return known;
        }
        self.work += 1;
        let old = self.operands(term, false);
        let new: Vec<Term> = old.iter().map(|&operand| self.rebuild(operand, pairs, done)).collect();
        let rebuilt = match self.node(term).clone() {
            Node::Over([variable, _, _, body]) => {
                let free: Vec<(Term, Term)> = pairs.iter().copied().filter(|pair| pair.0 != variable).collect();
                let body = self.substitute(body, &free);
                self.over(variable, new[0], new[1], body)
            }
            _ if new == old => term,
            Node::Polynomial(sort, parts) => {
                let scaled = parts.iter().map(|&(monomial, by)| {
                    let by = self.number(sort, by);
                    if monomial == UNIT { by } else { self.mul(done[&monomial], by) }
                });
                let scaled: Vec<Term> = scaled.collect();
                self.total(sort, &scaled)
            }
            Node::Product(_) => new[1..].iter().fold(new[0], |all, &factor| self.mul(all, factor)),
            Node::Boxed(_) => self.boxed(new[0]),
            Node::Apply(function, _) => self.apply(function, &new),
            Node::Choice(..) => self.choice(new[0], new[1], new[2]),
            Node::Quotient(..) => self.quotient(new[0], new[1]),
            Node::Wrapped(_, bits, is_signed) => self.wrap(new[0], bits, is_signed),
            Node::Fold(op, bits, _) => self.fold(op, bits, &new),
            Node::AsReal(_) => self.real_of(new[0]),
            Node::AtMostZero(_) | Node::IsZero(_) => {
                let zero = self.polynomial(self.sort(new[0]), Vec::new());
                let is_equation = matches!(self.node(term), Node::IsZero(_));
                if is_equation { self.equal(new[0], zero) } else { self.at_most(new[0], zero) }
            }
            Node::Not(_) => self.not(new[0]),
            Node::All(_) => self.all(&new),
        };
        done.insert(term, rebuilt);
        rebuilt
    }
}
