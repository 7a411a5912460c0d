//! Facts: inequalities, conjunctions and their negations.
//!
//! Conjunctions propagate what they know into their negated members. That is enough for the conditions of the two
//! arms of a branch to cancel where the arms join, so a guard stays as small as the nesting of the source.

use std::sync::Arc;

use super::{AtomKind, Product, Term, Terms, Traits, gcd};

/// The lowest bit negates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fact(u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FactKind {
    /// In rising order.
    All(Arc<[Fact]>),
    AtMostZero(Term),
}

impl Fact {
    pub const TRUE: Fact = Fact(0);
    pub const FALSE: Fact = Fact(1);

    pub fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn positive(self) -> Fact {
        Fact(self.0 & !1)
    }

    pub fn negated_if(self, negate: bool) -> Fact {
        Fact(self.0 ^ u32::from(negate))
    }
}

impl std::ops::Not for Fact {
    type Output = Fact;

    fn not(self) -> Fact {
        self.negated_if(true)
    }
}

impl Terms {
    /// Leaves the negation aside.
    pub fn fact_kind(&self, fact: Fact) -> FactKind {
        self.facts.rows[fact.0 as usize / 2].0.clone()
    }

    pub fn fact_traits(&self, fact: Fact) -> Traits {
        self.facts.rows[fact.0 as usize / 2].1
    }

    /// In rising order.
    pub fn conjuncts(&self, fact: Fact) -> Arc<[Fact]> {
        match self.fact_kind(fact) {
            FactKind::All(members) if !fact.is_negated() => members,
            _ => [fact].into(),
        }
    }

    pub fn at_most_zero(&mut self, term: Term) -> Fact {
        let range = self.range(term);
        if range.high <= 0 || range.low > 0 {
            return Fact::TRUE.negated_if(range.low > 0);
        }
        if let Some((scale, atom, _)) = self.as_linear(term)
            && let AtomKind::Flag(fact) = self.kind(atom)
        {
            return fact.negated_if(scale > 0);
        }
        let parts = self.parts(term);
        let (constant, varying) = match *parts {
            [(Product::ONE, constant), ref varying @ ..] => (constant, varying),
            ref varying => (0, varying),
        };
        // `p <= 0` is `!(1 - p <= 0)`, so the first coefficient can always be positive.
        let negate = varying.first().is_some_and(|&(_, scale)| scale < 0);
        let common = varying.iter().fold(0, |common, &(_, scale)| gcd(common, scale)).max(1);
        let (sign, constant) = if negate { (-1, 1 - constant) } else { (1, constant) };
        let mut reduced: Vec<_> = varying.iter().map(|&(product, scale)| (product, sign * scale / common)).collect();
        reduced.push((Product::ONE, -(-constant).div_euclid(common)));
        let term = self.sum(reduced);
        Fact(2 * self.facts.intern(FactKind::AtMostZero(term), self.traits(term))).negated_if(negate)
    }

    pub fn at_most(&mut self, a: Term, b: Term) -> Fact {
        let gap = self.sub(a, b);
        self.at_most_zero(gap)
    }

    pub fn less(&mut self, a: Term, b: Term) -> Fact {
        !self.at_most(b, a)
    }

    pub fn equal(&mut self, a: Term, b: Term) -> Fact {
        let sides = [self.at_most(a, b), self.at_most(b, a)];
        self.all(&sides)
    }

    pub fn nonzero(&mut self, term: Term) -> Fact {
        !self.equal(term, Term::ZERO)
    }

    pub fn between(&mut self, term: Term, low: i128, high: i128) -> Fact {
        let (low, high) = (self.constant(low), self.constant(high));
        let sides = [self.at_most(low, term), self.at_most(term, high)];
        self.all(&sides)
    }

    pub fn one_of(&mut self, term: Term, values: impl IntoIterator<Item = i128>) -> Fact {
        let cases: Vec<Fact> = values.into_iter().map(|value| self.between(term, value, value)).collect();
        self.any(&cases)
    }

    pub fn all(&mut self, facts: &[Fact]) -> Fact {
        let mut members: Vec<Fact> = facts.iter().flat_map(|&fact| self.conjuncts(fact).to_vec()).collect();
        loop {
            self.work += members.len() as u64;
            members.sort();
            members.dedup();
            if members.first() == Some(&Fact::FALSE) || members.windows(2).any(|pair| pair[0] == !pair[1]) {
                return Fact::FALSE;
            }
            let Some((at, simpler)) = (0..members.len()).find_map(|at| Some((at, self.given(&members, members[at])?)))
            else {
                break;
            };
            members.swap_remove(at);
            members.extend(self.conjuncts(simpler).iter());
        }
        if let [only] = members[..] {
            return only;
        }
        let traits = members.iter().fold(Traits::constant(1), |all, &fact| all.depending_on(self.fact_traits(fact)));
        Fact(2 * self.facts.intern(FactKind::All(members.into()), traits))
    }

    /// A negated conjunction with the members that `known` decides put in, if there are any.
    fn given(&mut self, known: &[Fact], fact: Fact) -> Option<Fact> {
        let FactKind::All(members) = self.fact_kind(fact) else { return None };
        let holds = |fact: Fact| known.binary_search(&fact).is_ok();
        if members.iter().any(|&member| holds(!member)) {
            return Some(Fact::TRUE);
        }
        let open: Vec<Fact> = members.iter().copied().filter(|&member| !holds(member)).collect();
        (open.len() < members.len()).then(|| !self.all(&open))
    }

    /// What all the facts have in common, and the rest of each.
    pub fn factor(&mut self, facts: &[Fact]) -> (Fact, Vec<Fact>) {
        let lists: Vec<Arc<[Fact]>> = facts.iter().map(|&fact| self.conjuncts(fact)).collect();
        let mut common = lists.first().map_or(Vec::new(), |first| first.to_vec());
        common.retain(|fact| lists.iter().all(|list| list.binary_search(fact).is_ok()));
        let rests = lists.iter().map(|list| {
            let rest: Vec<Fact> = list.iter().copied().filter(|fact| common.binary_search(fact).is_err()).collect();
            self.all(&rest)
        });
        let rests = rests.collect();
        (self.all(&common), rests)
    }

    pub fn any(&mut self, facts: &[Fact]) -> Fact {
        let possible: Vec<Fact> = facts.iter().copied().filter(|&fact| fact != Fact::FALSE).collect();
        let (common, rests) = self.factor(&possible);
        let none = self.all(&rests.into_iter().map(|rest| !rest).collect::<Vec<_>>());
        self.all(&[common, !none])
    }

    pub fn implies(&mut self, conditions: &[Fact], then: Fact) -> Fact {
        !self.all(&[conditions, &[!then]].concat())
    }
}
