//! Walks over terms: to turn one thread's terms into another's, or one round's into another's, and to list their parts.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Atom, AtomKind, Fact, FactKind, Level, Product, Symbol, Term, Terms, Traits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Renaming(u32);

type Rule = (Option<Level>, Vec<(Symbol, Term)>);

#[derive(Default)]
pub(super) struct Renamings {
    rules: Vec<Rule>,
    ids: FxHashMap<Rule, Renaming>,
    atoms: FxHashMap<(Renaming, Atom), Term>,
    facts: FxHashMap<(Renaming, Fact), Fact>,
}

/// Everything that some facts are made of, each part after its own parts.
#[derive(Clone, Default)]
pub struct Contents {
    pub atoms: Vec<Atom>,
    /// Those of two or more atoms.
    pub products: Vec<Product>,
    /// The terms that are compared with 0.
    pub compared: Vec<Term>,
    /// Those and all others.
    pub terms: Vec<Term>,
    seen_products: FxHashSet<Product>,
    seen_atoms: FxHashSet<Atom>,
    seen_facts: FxHashSet<Fact>,
}

impl Terms {
    /// Puts terms in the place of loop symbols, and gives the second thread its own symbols from level `apart` on.
    pub fn renaming(&mut self, apart: Option<Level>, values: Vec<(Symbol, Term)>) -> Renaming {
        let Renamings { rules, ids, .. } = &mut self.renamings;
        *ids.entry((apart, values)).or_insert_with_key(|rule| {
            rules.push(rule.clone());
            Renaming(rules.len() as u32 - 1)
        })
    }

    fn touches(&self, renaming: Renaming, traits: Traits) -> bool {
        let (apart, values) = &self.renamings.rules[renaming.0 as usize];
        apart.is_some_and(|level| traits.level >= level) || (traits.in_loop && !values.is_empty())
    }

    pub fn rename(&mut self, renaming: Renaming, term: Term) -> Term {
        if !self.touches(renaming, self.traits(term)) {
            return term;
        }
        let mut parts = Vec::new();
        for &(product, scale) in self.parts(term).iter() {
            let mut part = self.constant(scale);
            for &atom in self.factors(product).iter() {
                let factor = self.rename_atom(renaming, atom);
                part = self.mul(part, factor);
            }
            parts.extend(self.parts(part).iter());
        }
        self.sum(parts)
    }

    fn rename_atom(&mut self, renaming: Renaming, atom: Atom) -> Term {
        if !self.touches(renaming, self.atom_traits(atom)) {
            return self.of_atom(atom);
        } else if let Some(&known) = self.renamings.atoms.get(&(renaming, atom)) {
            return known;
        }
        let kind = self.kind(atom);
        let mut binary = |a: Term, b: Term, build: fn(&mut Terms, Term, Term) -> Term| {
            let (a, b) = (self.rename(renaming, a), self.rename(renaming, b));
            build(self, a, b)
        };
        let renamed = match kind {
            AtomKind::Min(a, b) => binary(a, b, Terms::min),
            AtomKind::Quotient(a, b) => binary(a, b, Terms::quotient),
            AtomKind::Remainder(a, b) => binary(a, b, Terms::remainder),
            AtomKind::And(a, b) => binary(a, b, Terms::bit_and),
            AtomKind::Div(a, by) => {
                let a = self.rename(renaming, a);
                self.div(a, by)
            }
            AtomKind::Mod(a, by) => {
                let a = self.rename(renaming, a);
                self.modulo(a, by)
            }
            AtomKind::Flag(fact) => {
                let fact = self.rename_fact(renaming, fact);
                self.flag(fact)
            }
            AtomKind::Choice(fact, yes, no) => {
                let (fact, yes) = (self.rename_fact(renaming, fact), self.rename(renaming, yes));
                let no = self.rename(renaming, no);
                self.choose(fact, yes, no)
            }
            AtomKind::Unknown { symbol, second, args } => {
                let (apart, values) = &self.renamings.rules[renaming.0 as usize];
                if let Some(&(_, value)) = values.iter().find(|(replaced, _)| *replaced == symbol) {
                    return value;
                }
                let second = second || apart.is_some_and(|level| self.level_of(symbol) >= level);
                let args = args.iter().map(|&arg| self.rename(renaming, arg)).collect();
                self.atom(AtomKind::Unknown { symbol, second, args })
            }
        };
        self.renamings.atoms.insert((renaming, atom), renamed);
        renamed
    }

    pub fn rename_fact(&mut self, renaming: Renaming, fact: Fact) -> Fact {
        if !self.touches(renaming, self.fact_traits(fact)) {
            return fact;
        }
        let key = (renaming, fact.positive());
        let renamed = match (self.renamings.facts.get(&key), self.fact_kind(fact)) {
            (Some(&known), _) => known,
            (None, FactKind::AtMostZero(term)) => {
                let term = self.rename(renaming, term);
                self.at_most_zero(term)
            }
            (None, FactKind::All(members)) => {
                let members: Vec<Fact> = members.iter().map(|&member| self.rename_fact(renaming, member)).collect();
                self.all(&members)
            }
        };
        self.renamings.facts.insert(key, renamed);
        renamed.negated_if(fact.is_negated())
    }
}

impl Contents {
    pub fn add_fact(&mut self, terms: &Terms, fact: Fact) {
        if !self.seen_facts.insert(fact.positive()) {
            return;
        }
        match terms.fact_kind(fact) {
            FactKind::All(members) => members.iter().for_each(|&member| self.add_fact(terms, member)),
            FactKind::AtMostZero(term) => {
                self.add_term(terms, term);
                self.compared.push(term);
            }
        }
    }

    pub fn add_term(&mut self, terms: &Terms, term: Term) {
        self.terms.push(term);
        for &(product, _) in terms.parts(term).iter() {
            if self.seen_products.insert(product) {
                let factors = terms.factors(product);
                factors.iter().for_each(|&atom| self.add_atom(terms, atom));
                self.products.extend((factors.len() > 1).then_some(product));
            }
        }
    }

    fn add_atom(&mut self, terms: &Terms, atom: Atom) {
        if !self.seen_atoms.insert(atom) {
            return;
        }
        match terms.kind(atom) {
            AtomKind::Unknown { args, .. } => args.iter().for_each(|&arg| self.add_term(terms, arg)),
            AtomKind::Flag(fact) => self.add_fact(terms, fact),
            AtomKind::Div(a, _) | AtomKind::Mod(a, _) => self.add_term(terms, a),
            AtomKind::Choice(fact, a, b) => {
                self.add_fact(terms, fact);
                [a, b].into_iter().for_each(|term| self.add_term(terms, term));
            }
            AtomKind::Min(a, b) | AtomKind::Quotient(a, b) | AtomKind::Remainder(a, b) | AtomKind::And(a, b) => {
                [a, b].into_iter().for_each(|term| self.add_term(terms, term));
            }
        }
        self.atoms.push(atom);
    }

    pub fn symbols<'a>(&'a self, terms: &'a Terms) -> impl Iterator<Item = Symbol> + 'a {
        self.atoms.iter().filter_map(|&atom| match terms.kind(atom) {
            AtomKind::Unknown { symbol, .. } => Some(symbol),
            _ => None,
        })
    }
}
