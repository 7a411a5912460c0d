//! Instances of what a loop's summary says: a thread goes on from each iteration before its last, and not from that one.

use std::collections::BTreeSet;

use super::pairs::{Pair, Side, view};
use super::trace::Summary;
use crate::logic::{Atom, AtomKind, Fact, FactKind, Level, Subterms, Term, Terms};

const MOST_LEMMAS: usize = 400;
/// A lemma about an inner loop mentions the loops round it.
const PASSES: usize = 3;

#[derive(Clone, Copy)]
pub struct Loops<'a> {
    pub summaries: &'a [Summary],
    /// The summaries that are still being made, and say nothing yet.
    pub unfinished: &'a [usize],
}

/// What the lemmas are for.
#[derive(Clone, Copy)]
struct Question {
    violation: Fact,
    pair: Pair,
    is_divergence: bool,
}

impl Loops<'_> {
    /// The violation, then its lemmas; and all that they are made of.
    pub fn with_lemmas(
        self,
        terms: &mut Terms,
        violation: Fact,
        pair: Pair,
        is_divergence: bool,
    ) -> (Vec<Fact>, Subterms) {
        let (mut facts, mut subterms) = (vec![violation], Subterms::default());
        let question = Question { violation, pair, is_divergence };
        subterms.add_fact(terms, violation);
        for _ in 0..PASSES {
            let each = subterms.atoms.iter().flat_map(|&atom| lemmas(terms, self, question, &subterms, atom));
            for lemma in Vec::from_iter(each) {
                if lemma != Fact::TRUE && !facts.contains(&lemma) && facts.len() < MOST_LEMMAS {
                    facts.push(lemma);
                    subterms.add_fact(terms, lemma);
                }
            }
        }
        (facts, subterms)
    }
}

/// Empty unless the atom is a loop's last iteration.
fn lemmas(terms: &mut Terms, all: Loops, question: Question, subterms: &Subterms, atom: Atom) -> Vec<Fact> {
    let AtomKind::Apply { symbol, second, args } = terms.kind(atom) else { return Vec::new() };
    let found = all.summaries.iter().position(|it| it.last == symbol || it.ended == symbol);
    let Some(at) = found.filter(|at| !all.unfinished.contains(at)) else { return Vec::new() };
    let (summary, mut lemmas) = (&all.summaries[at], Vec::new());
    let (own, is_end) = (terms.of_atom(atom), symbol == summary.ended);
    let numbers = match is_end {
        true => BTreeSet::from([Term::ZERO, own, terms.offset(own, -1)]),
        false => iterations_of_interest(terms, question, subterms, atom),
    };
    let is_common = terms.signature(symbol).level < question.pair.level();
    let loops = [&summary.outer[..], &[at]].concat();
    for side in Side::BOTH.into_iter().filter(|&side| is_common || (side == Side::Second) == second) {
        let last = AtomKind::Apply { symbol: summary.last, second: side == Side::Second, args: args.clone() };
        let last = terms.atom(last);
        for &number in &numbers {
            let iterations = [&args[..], &[number]].concat();
            let view = view(terms, all.summaries, question.pair, side, &loops, &iterations);
            let mut begun = Vec::from_iter(iterations.iter().map(|&it| terms.at_most(Term::ZERO, it)));
            begun.push(terms.substitute_fact(view, summary.entered));
            if is_end && number == own {
                let agree = terms.equal(own, last);
                lemmas.push(terms.implies(&begun, agree));
            }
            begun.push(terms.at_most(number, last));
            let (begun, goes_on) = (terms.all(&begun), terms.substitute_fact(view, summary.continues));
            let is_earlier = terms.less(number, last);
            lemmas.extend([terms.implies(&[begun, is_earlier], goes_on), terms.implies(&[begun, goes_on], is_earlier)]);
        }
    }
    lemmas
}

/// The first iteration, and those that the query compares with `last`.
fn iterations_of_interest(terms: &mut Terms, question: Question, subterms: &Subterms, last: Atom) -> BTreeSet<Term> {
    let mut numbers = BTreeSet::from([Term::ZERO]);
    // Only the iterations that the obligation itself names get a predecessor, or there would be no end to them.
    for &conjunct in terms.conjuncts(question.violation).iter() {
        let FactKind::AtMostZero(term) = terms.fact_kind(conjunct) else { continue };
        numbers.extend(compared_iteration(terms, term, last).map(|number| terms.offset(number, -1)));
    }
    numbers.extend(subterms.compared.iter().filter_map(|&term| compared_iteration(terms, term, last)));
    if question.is_divergence {
        // A thread misses a barrier if the other thread's last iteration is a later one.
        let others = subterms.atoms.iter().copied().filter(|&other| terms.symbol_of(other) == terms.symbol_of(last));
        numbers.extend(Vec::from_iter(others).into_iter().map(|other| terms.of_atom(other)));
    }
    numbers
}

/// The `iteration` of a term that compares `iteration <= last`, if it is an unknown plus a small constant.
fn compared_iteration(terms: &mut Terms, term: Term, last: Atom) -> Option<Term> {
    let &(product, scale) = terms.parts(term).iter().find(|&&(product, _)| *terms.factors(product) == [last])?;
    let last = terms.of_product(product);
    let number = if scale < 0 { terms.add(term, last) } else { terms.sub(last, term) };
    let number = terms.offset(number, i128::from(scale > 0));
    let (1, atom, -1..=1) = terms.as_linear(number)? else { return None };
    // A last iteration is left out: to name it would say that the loop ends.
    (terms.signature(terms.symbol_of(atom)?).level == Level::Launch).then_some(number)
}
