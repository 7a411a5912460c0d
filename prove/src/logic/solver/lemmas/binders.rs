//! Lemmas for sums and `forall`s: instances at the elements that the query reads, and how two sums compare.
//!
//! Blind spot: sums that need induction or reordering.

use rustc_hash::FxHashSet;

use super::set::Lemmas;
use crate::logic::range::Range;
use crate::logic::solver::query::Theory;
use crate::logic::subterms::Subterms;
use crate::logic::terms::{Atom, AtomKind, Binder, Fact, FactKind, Term, Terms};

/// The most terms by which a sum is unfolded.
const MOST_UNFOLDED: i128 = 64;

/// A sum as a term, and its parts.
type Sum = (Term, Binder<Term>);

/// What earlier passes have dealt with.
#[derive(Default)]
pub struct Binders {
    sums: Vec<Sum>,
    for_alls: usize,
    instances: FxHashSet<(Fact, Term)>,
}

impl Binders {
    /// Of the query's `atoms`, those from `new` on have not been seen.
    pub fn add(&mut self, terms: &mut Terms, theory: &Theory, atoms: &[Atom], new: usize, lemmas: &mut Lemmas) {
        let for_alls = lemmas.subterms.for_alls.clone();
        for &atom in &atoms[new..] {
            let AtomKind::Sum(parts) = terms.kind(atom) else { continue };
            let sum = (terms.of_atom(atom), parts);
            let (is_empty, is_zero) = (terms.at_most(parts.to, parts.from), terms.equal(sum.0, Term::ZERO));
            lemmas.add_implication(terms, &[is_empty], is_zero);
            for &other in &self.sums {
                [(sum, other), (other, sum)].into_iter().for_each(|(a, b)| unfold(terms, theory, a, b, lemmas));
            }
            self.sums.push(sum);
        }
        for (number, &fact) in for_alls.iter().enumerate() {
            let FactKind::ForAll(all) = terms.fact_kind(fact) else { continue };
            if number >= self.for_alls {
                let exception = terms.skolem();
                let instance = terms.instance(all, exception);
                lemmas.add_implication(terms, &[instance], fact);
            }
            for at in matching_indices(terms, all, atoms) {
                if lemmas.has_room() && self.instances.insert((fact, at)) {
                    let instance = terms.instance(all, at);
                    lemmas.add_implication(terms, &[fact], instance);
                }
            }
        }
        self.for_alls = for_alls.len();
    }
}

/// The first value of a `forall`'s variable, and those for which its body reads an element that is among the `atoms`.
fn matching_indices(terms: &mut Terms, all: Binder<Fact>, atoms: &[Atom]) -> Vec<Term> {
    let (mut found, mut body) = (vec![all.from], Subterms::default());
    body.add_fact(terms, all.body);
    let variable = terms.parts(all.variable.term)[0].0;
    for pattern in body.atoms {
        let AtomKind::Apply { symbol, args, .. } = terms.kind(pattern) else { continue };
        let ([offset], true) = (&*args, args.iter().all(|&arg| terms.is_integer(arg))) else { continue };
        let Some(&(_, stride)) = terms.parts(*offset).iter().find(|part| part.0 == variable) else { continue };
        let start = terms.replace(*offset, &[(all.variable, Term::ZERO)]);
        for &read in atoms {
            if let AtomKind::Apply { symbol: own, args, .. } = terms.kind(read)
                && own == symbol
                && terms.is_integer(args[0])
            {
                let distance = terms.sub(args[0], start);
                let steps = terms.div(distance, stride.abs());
                found.push(terms.scale(steps, stride.signum()));
            }
        }
    }
    found
}

/// Two sums from one start, whose terms agree, differ by the terms that only the longer one has.
fn unfold(terms: &mut Terms, theory: &Theory, (short_value, short): Sum, (long_value, long): Sum, lemmas: &mut Lemmas) {
    let gap = terms.sub(long.to, short.to);
    let count = terms.value(gap).unwrap_or(theory.longest_step.max(1));
    if !lemmas.has_room() || !(0..=MOST_UNFOLDED).contains(&count) {
        return;
    }
    let exception = terms.skolem();
    let [own, other] = [short, long].map(|sum| terms.addend(sum, exception));
    let (applies, agree) = (terms.between(exception, short.from, short.to), terms.equal(own, other));
    let mut addends = vec![short_value];
    for step in 0..count {
        let at = terms.offset(short.to, step);
        let (counts, value) = (terms.less(at, long.to), terms.addend(long, at));
        addends.push(terms.choose(counts, value, Term::ZERO));
    }
    let total = terms.total(&addends);
    let conditions = [
        terms.equal(short.from, long.from),
        terms.at_most(short.from, short.to),
        terms.within(gap, Range::new(0, count)),
        terms.implies(&[applies], agree),
    ];
    let conclusion = terms.equal(long_value, total);
    lemmas.add_implication(terms, &conditions, conclusion);
}
