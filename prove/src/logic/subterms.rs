//! Lists what terms and facts are made of.

use rustc_hash::FxHashSet;

use super::terms::{Atom, AtomKind, Fact, FactKind, Product, Symbol, Term, Terms};

impl AtomKind {
    /// The terms among its parts, but for the body of a sum.
    pub(super) fn operands(&self) -> Vec<Term> {
        match *self {
            AtomKind::Apply { args: ref all, .. } | AtomKind::Min(ref all) | AtomKind::Bitwise(_, ref all) => {
                all.to_vec()
            }
            AtomKind::Flag(_) => Vec::new(),
            AtomKind::Div(a, _) | AtomKind::Mod(a, _) | AtomKind::Boxed(a) => vec![a],
            AtomKind::Choice(_, a, b) | AtomKind::Quotient(a, b) | AtomKind::Remainder(a, b) => vec![a, b],
            AtomKind::Sum(sum) => vec![sum.from, sum.to],
        }
    }
}

/// Each list holds a part once, in the order of discovery.
#[derive(Clone, Default)]
pub struct Subterms {
    pub atoms: Vec<Atom>,
    /// Those of two or more atoms.
    pub products: Vec<Product>,
    pub terms: Vec<Term>,
    /// The terms that are compared with 0.
    pub compared: Vec<Term>,
    pub for_alls: Vec<Fact>,
    enters_binders: bool,
    seen: FxHashSet<Node>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Term(Term),
    Product(Product),
    Atom(Atom),
    Fact(Fact),
}

impl Subterms {
    /// The default leaves out the bodies of sums and of `forall`s, as a solver's query does.
    pub fn entering_binders() -> Subterms {
        Subterms { enters_binders: true, ..Subterms::default() }
    }

    pub fn add_fact(&mut self, terms: &Terms, fact: Fact) {
        self.add(terms, Node::Fact(fact.positive()));
    }

    pub fn add_term(&mut self, terms: &Terms, term: Term) {
        self.add(terms, Node::Term(term));
    }

    pub fn symbols<'a>(&'a self, terms: &'a Terms) -> impl Iterator<Item = Symbol> + 'a {
        self.atoms.iter().filter_map(|&atom| terms.symbol_of(atom))
    }

    /// Without recursion, since the memory of a whole launch can nest very deeply.
    fn add(&mut self, terms: &Terms, root: Node) {
        let mut work = vec![root];
        while let Some(node) = work.pop() {
            if self.seen.insert(node) {
                let first = work.len();
                self.visit(terms, node, &mut work);
                work[first..].reverse();
            }
        }
    }

    fn visit(&mut self, terms: &Terms, node: Node, work: &mut Vec<Node>) {
        match node {
            Node::Term(term) => {
                self.terms.push(term);
                work.extend(terms.parts(term).iter().map(|&(product, _)| Node::Product(product)));
            }
            Node::Product(product) => {
                let factors = terms.factors(product);
                self.products.extend((factors.len() > 1).then_some(product));
                work.extend(factors.iter().copied().map(Node::Atom));
            }
            Node::Atom(atom) => {
                self.atoms.push(atom);
                let kind = terms.kind(atom);
                match kind {
                    AtomKind::Flag(fact) | AtomKind::Choice(fact, ..) => work.push(Node::Fact(fact.positive())),
                    AtomKind::Sum(sum) if self.enters_binders => work.push(Node::Term(sum.body)),
                    _ => {}
                }
                work.extend(kind.operands().into_iter().map(Node::Term));
            }
            Node::Fact(fact) => match terms.fact_kind(fact) {
                FactKind::All(members) => work.extend(members.iter().map(|member| Node::Fact(member.positive()))),
                FactKind::AtMostZero(term) => {
                    self.compared.push(term);
                    work.push(Node::Term(term));
                }
                FactKind::ForAll(all) => {
                    self.for_alls.push(fact);
                    work.extend([all.from, all.to].map(Node::Term));
                    work.extend(self.enters_binders.then_some(Node::Fact(all.body.positive())));
                }
            },
        }
    }
}

impl Terms {
    /// Whether the fact holds something that linear arithmetic can say only through lemmas.
    pub fn is_nonlinear(&self, fact: Fact) -> bool {
        let mut subterms = Subterms::default();
        subterms.add_fact(self, fact);
        let is_hard = |&atom: &Atom| {
            matches!(self.kind(atom), AtomKind::Bitwise(..) | AtomKind::Quotient(..) | AtomKind::Remainder(..))
        };
        !subterms.products.is_empty() || subterms.atoms.iter().any(is_hard)
    }

    pub fn symbols_in(&self, term: Term) -> Vec<Symbol> {
        let mut subterms = Subterms::entering_binders();
        subterms.add_term(self, term);
        subterms.symbols(self).collect()
    }

    pub fn symbols_in_fact(&self, fact: Fact) -> Vec<Symbol> {
        let mut subterms = Subterms::entering_binders();
        subterms.add_fact(self, fact);
        subterms.symbols(self).collect()
    }
}
