//! Comparisons, truth values, choices, and terms that bind a variable.

use std::rc::Rc;

use super::{Bounds, FALSE, HUGE, Node, Ratio, Sort, TRUE, Term, Terms, UNIT, gcd};

impl Terms {
    fn fact(&mut self, node: Node) -> Term {
        self.intern(node, Sort::Truth, Bounds::ANY)
    }

    pub fn not(&mut self, fact: Term) -> Term {
        if let Node::Not(inner) = *self.node(fact) { inner } else { self.fact(Node::Not(fact)) }
    }

    pub fn conjuncts(&self, fact: Term) -> Rc<[Term]> {
        if let Node::All(facts) = self.node(fact) { facts.clone() } else { [fact].into() }
    }

    pub fn all(&mut self, facts: &[Term]) -> Term {
        let mut all: Vec<Term> = facts.iter().flat_map(|&fact| self.conjuncts(fact).to_vec()).collect();
        all.sort();
        all.dedup();
        self.work += all.len() as u64;
        for at in 0..all.len() {
            // What is denied loses the parts that hold anyway, so the branches of an `if` join to its own guard.
            let Node::Not(denied) = *self.node(all[at]) else { continue };
            let parts = self.conjuncts(denied);
            let open: Vec<Term> = parts.iter().copied().filter(|part| all.binary_search(part).is_err()).collect();
            if open.is_empty() {
                return FALSE;
            } else if open.len() < parts.len() {
                let open = self.all(&open);
                all[at] = self.not(open);
                return self.all(&all);
            }
        }
        if let [only] = all[..] { only } else { self.fact(Node::All(all.into())) }
    }

    pub fn and(&mut self, a: Term, b: Term) -> Term {
        if a == TRUE || b == TRUE { a.max(b) } else { self.all(&[a, b]) }
    }

    pub fn any(&mut self, facts: &[Term]) -> Term {
        let denied: Vec<Term> = facts.iter().map(|&fact| self.not(fact)).collect();
        let none = self.all(&denied);
        self.not(none)
    }

    pub fn and_not(&mut self, a: Term, b: Term) -> Term {
        let denied = self.not(b);
        self.and(a, denied)
    }

    pub fn implies(&mut self, a: Term, b: Term) -> Term {
        let broken = self.and_not(a, b);
        self.not(broken)
    }

    /// The conjuncts of `fact` that `known` lacks.
    pub fn beyond(&mut self, fact: Term, known: Term) -> Term {
        let known = self.conjuncts(known);
        let own: Vec<Term> = self.conjuncts(fact).iter().copied().filter(|part| !known.contains(part)).collect();
        self.all(&own)
    }

    /// An integer's coefficients with no common factor: the factor, the parts that vary, and the constant.
    fn primitive(&self, term: Term) -> (i128, Vec<super::Part>, i128) {
        let mut parts = self.parts(term).to_vec();
        let constant = if parts[0].0 == UNIT { parts.remove(0).1.above } else { 0 };
        let common = parts.iter().fold(0, |all, part| gcd(all, part.1.above)) * parts[0].1.above.signum();
        parts.iter_mut().for_each(|part| part.1.above /= common);
        (common, parts, constant)
    }

    pub fn at_most(&mut self, a: Term, b: Term) -> Term {
        let difference = self.sub(a, b);
        let bounds = self.constant(difference).map_or(self.bounds(difference), |value| Bounds::point(value.above));
        if bounds.high <= 0 || bounds.low > 0 {
            return if bounds.high <= 0 { TRUE } else { FALSE };
        } else if self.sort(a) == Sort::Real {
            return self.fact(Node::AtMostZero(difference));
        }
        // With a negative factor, the fact is that the opposite does not hold.
        let (common, parts, constant) = self.primitive(difference);
        let limit = if common > 0 { -constant } else { constant - 1 }.div_euclid(common.abs());
        let varying = self.polynomial(Sort::Integer, parts);
        let term = self.plus(varying, -limit);
        let fact = self.fact(Node::AtMostZero(term));
        if common > 0 { fact } else { self.not(fact) }
    }

    /// Stays as it is even if the term's bounds settle it, for a solver that has yet to learn those bounds.
    pub fn stated_at_most_zero(&mut self, term: Term) -> Term {
        self.fact(Node::AtMostZero(term))
    }

    pub fn less(&mut self, a: Term, b: Term) -> Term {
        let opposite = self.at_most(b, a);
        self.not(opposite)
    }

    pub fn equal(&mut self, a: Term, b: Term) -> Term {
        if a == b {
            return TRUE;
        } else if self.sort(a) == Sort::Truth {
            let both = [self.implies(a, b), self.implies(b, a)];
            return self.all(&both);
        }
        let difference = self.sub(a, b);
        let Bounds { low, high } = self.bounds(difference);
        if let Some(value) = self.constant(difference) {
            return if value.above == 0 { TRUE } else { FALSE };
        } else if low > 0 || high < 0 {
            return FALSE;
        } else if self.sort(a) == Sort::Real {
            let sign = self.parts(difference)[0].1.above.signum();
            let term = self.scale(difference, sign);
            return self.fact(Node::IsZero(term));
        }
        let (common, parts, constant) = self.primitive(difference);
        if constant % common != 0 {
            return FALSE;
        }
        let (varying, wanted) = (self.polynomial(Sort::Integer, parts), -constant / common);
        if let Node::Choice(condition, yes, no) = *self.node(varying)
            && (self.whole(yes), self.whole(no)) == (Some(1), Some(0))
            && matches!(wanted, 0 | 1)
        {
            return if wanted == 1 { condition } else { self.not(condition) };
        }
        let term = self.plus(varying, -wanted);
        self.fact(Node::IsZero(term))
    }

    pub fn within(&mut self, term: Term, bounds: Bounds) -> Term {
        let (low, high) = (self.integer(bounds.low), self.integer(bounds.high));
        let above = if bounds.low == -HUGE { TRUE } else { self.at_most(low, term) };
        let below = if bounds.high == HUGE { TRUE } else { self.at_most(term, high) };
        self.and(above, below)
    }

    /// `from <= term < to`
    pub fn in_range(&mut self, term: Term, from: Term, to: Term) -> Term {
        let ends = [self.at_most(from, term), self.less(term, to)];
        self.all(&ends)
    }

    /// What the two sides share stays outside, so `if (c) s += x` and `s + (c ? x : 0)` are one term.
    pub fn choice(&mut self, condition: Term, yes: Term, no: Term) -> Term {
        let sort = self.sort(yes);
        if condition == TRUE || condition == FALSE || yes == no {
            return if condition == TRUE { yes } else { no };
        } else if sort == Sort::Truth {
            let cases = [self.and(condition, yes), self.and_not(no, condition)];
            return self.any(&cases);
        } else if let Node::Not(opposite) = *self.node(condition) {
            return self.choice(opposite, no, yes);
        }
        let (bounds, difference) = (self.bounds(yes).hull(self.bounds(no)), self.sub(yes, no));
        let [zero, one] = [0, 1].map(|value| self.number(sort, Ratio::whole(value)));
        let chosen = if self.constant(difference).is_some() {
            let flag = self.intern(Node::Choice(condition, one, zero), sort, Bounds::new(0, 1));
            let extra = self.mul(flag, difference);
            self.add(no, extra)
        } else {
            let (left, right) = (self.parts(yes), self.parts(no));
            let is_shared = |part: &&super::Part| {
                right.binary_search_by_key(&part.0, |it| it.0).is_ok_and(|at| right[at] == **part)
            };
            let shared = self.polynomial(sort, left.iter().filter(is_shared).copied().collect());
            let (yes, no) = (self.sub(yes, shared), self.sub(no, shared));
            let rest = self.intern(Node::Choice(condition, yes, no), sort, self.bounds(yes).hull(self.bounds(no)));
            self.add(shared, rest)
        };
        self.narrow(chosen, bounds)
    }

    /// The sum of a number, or that a fact holds, as `variable` runs from `from` up to `to`.
    pub fn over(&mut self, variable: Term, from: Term, to: Term, body: Term) -> Term {
        let sort = self.sort(body);
        let nothing = if sort == Sort::Truth { TRUE } else { self.number(sort, Ratio::whole(0)) };
        if body == nothing || self.at_most(to, from) == TRUE {
            return nothing;
        }
        self.intern(Node::Over([variable, from, to, body]), sort, Bounds::ANY)
    }
}
