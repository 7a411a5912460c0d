//! Facts: inequalities, conjunctions and their negations.
//!
//! Conjunctions propagate what they know into their negated members. That is enough for the conditions of the two
//! arms of a branch to cancel where the arms join, so a guard stays as small as the nesting of the source.

use std::sync::Arc;

use num_integer::Integer;

use super::range::Range;
use super::terms::{AtomKind, Attributes, Fact, FactKind, Product, Term, Terms};

impl Terms {
    pub(super) fn fact(&mut self, kind: FactKind, parts: impl IntoIterator<Item = Attributes>) -> Fact {
        Fact(2 * self.facts.intern(kind, parts.into_iter().fold(Attributes::constant(1), Attributes::depending_on)))
    }

    /// In rising order.
    pub fn conjuncts(&self, fact: Fact) -> Arc<[Fact]> {
        match self.fact_kind(fact) {
            FactKind::All(members) if !fact.is_negated() => members,
            _ => [fact].into(),
        }
    }

    pub fn at_most_zero(&mut self, term: Term) -> Fact {
        let term = if self.denominator(term) == 1 { term } else { self.of_parts(self.parts(term).to_vec()) };
        let range = self.range(term);
        if range.high <= 0 || range.low > 0 {
            return Fact::TRUE.negated_if(range.low > 0);
        } else if !self.is_integer(term) {
            return self.fact(FactKind::AtMostZero(term), [self.attributes(term)]);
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
        let common = varying.iter().fold(0, |common: i128, (_, scale)| common.gcd(scale)).max(1);
        let (sign, constant) = if negate { (-1, 1 - constant) } else { (1, constant) };
        let mut reduced: Vec<_> = varying.iter().map(|&(product, scale)| (product, sign * scale / common)).collect();
        reduced.push((Product::ONE, -(-constant).div_euclid(common)));
        let term = self.of_parts(reduced);
        self.fact(FactKind::AtMostZero(term), [self.attributes(term)]).negated_if(negate)
    }

    pub fn at_most(&mut self, a: Term, b: Term) -> Fact {
        let gap = self.sub(a, b);
        self.at_most_zero(gap)
    }

    pub fn less(&mut self, a: Term, b: Term) -> Fact {
        !self.at_most(b, a)
    }

    pub fn equal(&mut self, a: Term, b: Term) -> Fact {
        if a == b {
            return Fact::TRUE;
        } else if let (Some(a), Some(b)) = (self.value(a), self.value(b)) {
            return Fact::TRUE.negated_if(a != b);
        }
        let sides = [self.at_most(a, b), self.at_most(b, a)];
        self.all(&sides)
    }

    pub fn nonzero(&mut self, term: Term) -> Fact {
        !self.equal(term, Term::ZERO)
    }

    pub fn within(&mut self, term: Term, range: Range) -> Fact {
        let [low, high] = range.ends().map(|end| end.map(|end| self.constant(end)));
        let above = low.map_or(Fact::TRUE, |low| self.at_most(low, term));
        let below = high.map_or(Fact::TRUE, |high| self.at_most(term, high));
        self.and(above, below)
    }

    /// `from <= term < to`
    pub fn between(&mut self, term: Term, from: Term, to: Term) -> Fact {
        let (above, below) = (self.at_most(from, term), self.less(term, to));
        self.and(above, below)
    }

    pub fn one_of(&mut self, term: Term, values: impl IntoIterator<Item = i128>) -> Fact {
        let cases: Vec<Fact> = values.into_iter().map(|value| self.within(term, Range::point(value))).collect();
        self.any(&cases)
    }

    /// The product that the fact compares with a constant, and the range that it confines it to.
    pub fn as_bound(&self, fact: Fact) -> Option<(Product, Range)> {
        let FactKind::AtMostZero(term) = self.fact_kind(fact) else { return None };
        let (1, product, offset) = self.as_affine(term).filter(|_| self.is_integer(term))? else { return None };
        Some((product, if fact.is_negated() { Range::at_least(1 - offset) } else { Range::at_most(-offset) }))
    }

    pub fn and(&mut self, a: Fact, b: Fact) -> Fact {
        match (a, b) {
            (Fact::TRUE, other) | (other, Fact::TRUE) => other,
            (Fact::FALSE, _) | (_, Fact::FALSE) => Fact::FALSE,
            _ => self.all(&[a, b]),
        }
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
            let Some((at, simpler)) =
                (0..members.len()).find_map(|at| Some((at, self.simplified(&members, members[at])?)))
            else {
                break;
            };
            members.swap_remove(at);
            members.extend(self.conjuncts(simpler).iter());
        }
        if let [only] = members[..] {
            return only;
        }
        let attributes = Vec::from_iter(members.iter().map(|&member| self.fact_attributes(member)));
        self.fact(FactKind::All(members.into()), attributes)
    }

    /// A negated conjunction without the members that `known` decides; `None` if it decides none.
    fn simplified(&mut self, known: &[Fact], fact: Fact) -> Option<Fact> {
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

    pub fn choose_fact(&mut self, condition: Fact, yes: Fact, no: Fact) -> Fact {
        let cases = [self.and(condition, yes), self.and(!condition, no)];
        self.any(&cases)
    }
}
