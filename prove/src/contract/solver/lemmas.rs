//! Adds to a question the true facts that let linear arithmetic settle it.
//!
//! Only what the question mentions brings facts in, and that is the slice: an invariant joins when a variable of its
//! loop does. Products are handled by multiplying the question's comparisons by the sizes that it multiplies by.
//! Blind spots: products of two values that both vary within a launch, and sums that need induction or reordering.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::Logic;
use crate::contract::algebra::{Bounds, HUGE, Node, Ratio, Sort, TRUE, Term, UNIT};

const ROUNDS: usize = 5;
const MOST_LEMMAS: usize = 3000;
/// The most terms by which a sum is unfolded.
const MOST_UNFOLDED: i128 = 64;

impl Logic {
    /// The facts, with their lemmas.
    pub(super) fn with_lemmas(&mut self, mut facts: Vec<Term>) -> Vec<Term> {
        let (mut seen, mut all, mut done) = (FxHashSet::default(), Vec::new(), 0);
        let (mut binders, mut instances) = (Vec::new(), FxHashSet::default());
        for _ in 0..ROUNDS {
            let new = self.terms.below(&facts[done..], false, &mut seen);
            done = facts.len();
            for &term in &new {
                self.define(term, &mut facts);
                if let Node::Over(parts) = *self.terms.node(term) {
                    binders.iter().for_each(|&other| self.compare_sums((term, parts), other, &mut facts));
                    binders.push((term, parts));
                }
            }
            all.extend(new);
            for &(forall, parts) in binders.iter().filter(|_| facts.len() < MOST_LEMMAS).collect::<Vec<_>>() {
                for at in self.matching_indices(parts, &all).into_iter().filter(|&at| instances.insert((forall, at))) {
                    let instance = self.instance(parts, at);
                    facts.push(self.terms.implies(forall, instance));
                }
            }
        }
        all.extend(self.terms.below(&facts[done..], false, &mut seen));
        self.multiply(&all, &mut facts);
        facts.retain(|&fact| fact != TRUE);
        facts
    }

    fn define(&mut self, term: Term, facts: &mut Vec<Term>) {
        match self.terms.node(term).clone() {
            Node::Apply(function, args) => {
                for (variables, fact) in self.axioms.get(&function).cloned().unwrap_or_default() {
                    let pairs: Vec<(Term, Term)> = variables.into_iter().zip(args.iter().copied()).collect();
                    let (applies, fact) = (self.keep_bounds(&pairs), self.terms.substitute(fact, &pairs));
                    facts.push(self.terms.implies(applies, fact));
                }
            }
            Node::Quotient(dividend, divisor) => {
                let (zero, most) = (self.terms.integer(0), self.terms.mul(term, divisor));
                let (rest, divides) = (self.terms.sub(dividend, most), self.terms.less(zero, divisor));
                if self.terms.whole(divisor).is_none() {
                    let (is_natural, end) = (self.terms.at_most(zero, dividend), self.terms.plus(dividend, 1));
                    let (premise, shrinks) =
                        (self.terms.and(divides, is_natural), self.terms.in_range(term, zero, end));
                    facts.push(self.terms.implies(premise, shrinks));
                }
                // Written out, since the remainder's known bounds would make the comparisons vanish.
                let (under, over) = (self.terms.scale(rest, -1), self.terms.sub(rest, divisor));
                for part in [under, self.terms.plus(over, 1)] {
                    let fact = self.terms.stated_at_most_zero(part);
                    facts.push(self.terms.implies(divides, fact));
                }
            }
            Node::Over(parts) if self.terms.sort(term) == Sort::Truth => {
                let exception = self.terms.fresh("exception", Sort::Integer, Bounds::ANY, &[]);
                let instance = self.instance(parts, exception);
                facts.push(self.terms.implies(instance, term));
            }
            Node::Over([_, from, to, _]) => {
                let zero = self.terms.number(self.terms.sort(term), Ratio::whole(0));
                let (is_empty, is_zero) = (self.terms.at_most(to, from), self.terms.equal(term, zero));
                facts.push(self.terms.implies(is_empty, is_zero));
            }
            _ => {}
        }
    }

    /// That each new term lies within the bounds of the variable that it replaces.
    pub fn keep_bounds(&mut self, pairs: &[(Term, Term)]) -> Term {
        let each: Vec<Term> = pairs.iter().map(|&(old, new)| self.terms.within(new, self.terms.bounds(old))).collect();
        self.terms.all(&each)
    }

    fn instance(&mut self, [variable, from, to, body]: [Term; 4], at: Term) -> Term {
        let (applies, body) = (self.terms.in_range(at, from, to), self.terms.substitute(body, &[(variable, at)]));
        self.terms.implies(applies, body)
    }

    /// The first value of a `forall`'s variable, and those for which its body reads an element that the question reads.
    fn matching_indices(&mut self, [variable, from, _, body]: [Term; 4], all: &[Term]) -> Vec<Term> {
        if self.terms.sort(body) != Sort::Truth {
            return Vec::new();
        }
        let mut found = vec![from];
        for pattern in self.terms.below(&[body], false, &mut FxHashSet::default()) {
            let Node::Apply(function, args) = self.terms.node(pattern).clone() else { continue };
            let [offset] = args[..] else { continue };
            let Some(&(_, stride)) = self.terms.parts(offset).iter().find(|part| part.0 == variable) else { continue };
            let (zero, size) = (self.terms.integer(0), self.terms.integer(stride.above.abs()));
            let start = self.terms.substitute(offset, &[(variable, zero)]);
            for &read in all.iter().filter(|&&read| self.terms.function_of(read) == Some(function)).collect::<Vec<_>>()
            {
                let distance = self.terms.sub(self.terms.operands(read, false)[0], start);
                let steps = self.terms.quotient(distance, size);
                found.push(self.terms.scale(steps, stride.above.signum()));
            }
        }
        found
    }

    /// Two sums from one start, whose terms agree, differ by the terms that only the longer one has.
    fn compare_sums(&mut self, a: (Term, [Term; 4]), b: (Term, [Term; 4]), facts: &mut Vec<Term>) {
        let sort = self.terms.sort(a.0);
        if sort == Sort::Truth || sort != self.terms.sort(b.0) || facts.len() > MOST_LEMMAS {
            return;
        }
        for ((short, [variable, from, to, body]), (long, [other, start, end, term])) in [(a, b), (b, a)] {
            let gap = self.terms.sub(end, to);
            let count = self.terms.whole(gap).unwrap_or(self.longest_step);
            if !(0..=MOST_UNFOLDED).contains(&count) {
                continue;
            }
            let exception = self.terms.fresh("exception", Sort::Integer, Bounds::ANY, &[]);
            let term_as_body = self.terms.substitute(term, &[(other, exception)]);
            let own = self.terms.substitute(body, &[(variable, exception)]);
            let (applies, agree) = (self.terms.in_range(exception, from, to), self.terms.equal(own, term_as_body));
            let (mut addends, zero) = (vec![short], self.terms.number(sort, Ratio::whole(0)));
            for step in 0..count {
                let at = self.terms.plus(to, step);
                let (counts, value) = (self.terms.less(at, end), self.terms.substitute(term, &[(other, at)]));
                addends.push(self.terms.choice(counts, value, zero));
            }
            let total = self.terms.total(sort, &addends);
            let premises = [
                self.terms.equal(from, start),
                self.terms.at_most(from, to),
                self.terms.within(gap, Bounds::new(0, count)),
                self.terms.implies(applies, agree),
            ];
            let (premises, conclusion) = (self.terms.all(&premises), self.terms.equal(long, total));
            facts.push(self.terms.implies(premises, conclusion));
        }
    }

    /// The monomial without the factors of `size`, if it has them all.
    pub fn cofactor(&mut self, monomial: Term, size: Term) -> Option<Term> {
        let mut factors = self.terms.factors(monomial).to_vec();
        for factor in self.terms.factors(size).iter() {
            factors.remove(factors.iter().position(|own| own == factor)?);
        }
        Some(self.terms.monomial(factors))
    }

    /// `term` as `multiple * size + rest`.
    pub fn split(&mut self, term: Term, size: Term) -> Option<(Term, Term)> {
        let parts = self.terms.parts(term);
        let multiple: Vec<_> = parts.iter().filter_map(|part| Some((self.cofactor(part.0, size)?, part.1))).collect();
        let multiple = Some(multiple).filter(|parts| !parts.is_empty())?;
        let multiple = self.terms.collect(Sort::Integer, multiple)?;
        let most = self.terms.mul(multiple, size);
        Some((multiple, self.terms.sub(term, most)))
    }

    fn multiply(&mut self, all: &[Term], facts: &mut Vec<Term>) {
        let integers = || all.iter().copied().filter(|&term| self.terms.sort(term) == Sort::Integer);
        let products: Vec<Term> = integers().filter(|&it| matches!(self.terms.node(it), Node::Product(_))).collect();
        let atoms: Vec<Term> = integers().filter(|&it| !matches!(self.terms.node(it), Node::Polynomial(..))).collect();
        let mut sizes = BTreeSet::new();
        for &product in &products {
            let factors = self.terms.factors(product);
            let fixed: Vec<Term> = factors.iter().copied().filter(|&factor| self.is_size(factor)).collect();
            sizes.extend(&fixed);
            sizes.extend((fixed.len() > 1 && fixed.len() < factors.len()).then(|| self.terms.monomial(fixed)));
        }
        if sizes.is_empty() {
            return;
        }
        // Each is compared with zero, as an equation or not.
        let mut compared: BTreeSet<(Term, bool)> = BTreeSet::new();
        for &term in all {
            match *self.terms.node(term) {
                Node::AtMostZero(side) => _ = compared.insert((side, false)),
                Node::IsZero(side) => _ = compared.insert((side, true)),
                Node::Choice(_, yes, no) => compared.extend([yes, no].map(|it| (self.terms.sub(term, it), true))),
                Node::Fold(_, 0, _) => {
                    let picks = self.terms.operands(term, false);
                    compared.extend(picks.into_iter().map(|it| (self.terms.sub(term, it), true)));
                }
                _ => {}
            }
        }
        compared.retain(|&(side, _)| self.terms.sort(side) == Sort::Integer);
        for atom in atoms {
            let Bounds { low, high } = self.terms.bounds(atom);
            compared.extend((high < HUGE).then(|| (self.terms.plus(atom, -high), false)));
            compared.extend((low > -HUGE).then(|| (self.terms.plus(atom, 1 - low), false)));
        }
        for size in sizes {
            let mut open = compared.clone();
            // From `a * n + b == c * n + d` it matters how `a` and `c` compare.
            let equations: Vec<Term> = compared.iter().filter(|it| it.1).map(|it| it.0).collect();
            open.extend(equations.into_iter().filter_map(|side| Some((self.split(side, size)?.0, true))));
            let mut scaled: BTreeSet<Term> = products.iter().filter_map(|&it| self.cofactor(it, size)).collect();
            for _ in 0..ROUNDS - 2 {
                let bears = |&(side, _): &(Term, bool)| self.terms.parts(side).iter().any(|it| scaled.contains(&it.0));
                let now: Vec<(Term, bool)> = open.iter().copied().filter(bears).collect();
                for (side, is_equation) in now {
                    open.remove(&(side, is_equation));
                    let parts = self.terms.parts(side);
                    let is_plain =
                        |monomial: Term| self.terms.factors(monomial).len() == 1 || scaled.contains(&monomial);
                    if facts.len() < MOST_LEMMAS && parts.iter().all(|part| part.0 == UNIT || is_plain(part.0)) {
                        scaled.extend(parts.iter().map(|part| part.0).filter(|&monomial| monomial != UNIT));
                        self.multiply_one(side, size, is_equation, facts);
                    }
                }
            }
        }
    }

    fn multiply_one(&mut self, side: Term, size: Term, is_equation: bool, facts: &mut Vec<Term>) {
        let zero = self.terms.integer(0);
        let is_natural = self.terms.at_most(zero, size);
        for side in [side, self.terms.plus(side, 1)].into_iter().take(1 + usize::from(is_equation)) {
            let negated = self.terms.scale(side, -1);
            for side in [side, self.terms.plus(negated, 1)] {
                let (holds, product) = (self.terms.at_most(side, zero), self.terms.mul(side, size));
                let (premise, conclusion) =
                    (self.terms.and(holds, is_natural), self.terms.stated_at_most_zero(product));
                facts.push(self.terms.implies(premise, conclusion));
            }
        }
    }
}
