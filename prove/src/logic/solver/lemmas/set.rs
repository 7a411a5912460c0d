//! The facts of a query as they grow.

use rustc_hash::FxHashSet;

use crate::logic::subterms::Subterms;
use crate::logic::terms::{Fact, Terms};

pub struct Lemmas {
    /// The query's own come first.
    pub facts: Vec<Fact>,
    pub subterms: Subterms,
    known: FxHashSet<Fact>,
    limit: usize,
}

impl Lemmas {
    /// There is `room` for so many lemmas, and later ones are dropped.
    pub fn new(terms: &Terms, facts: &[Fact], room: usize) -> Lemmas {
        let known = FxHashSet::from_iter([Fact::TRUE]);
        let mut lemmas = Lemmas { facts: Vec::new(), subterms: Subterms::default(), known, limit: usize::MAX };
        facts.iter().for_each(|&fact| lemmas.add(terms, fact));
        Lemmas { limit: lemmas.facts.len() + room, ..lemmas }
    }

    pub fn has_room(&self) -> bool {
        self.facts.len() < self.limit
    }

    pub fn add(&mut self, terms: &Terms, fact: Fact) {
        if self.has_room() && self.known.insert(fact) {
            self.facts.push(fact);
            self.subterms.add_fact(terms, fact);
        }
    }

    pub fn add_implication(&mut self, terms: &mut Terms, conditions: &[Fact], then: Fact) {
        let fact = terms.implies(conditions, then);
        self.add(terms, fact);
    }
}
