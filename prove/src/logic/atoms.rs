//! The operations that are no polynomials: choices, minimums and division.

use super::range::{Bounds, Range, is_finite};
use super::terms::{Atom, AtomKind, Attributes, Bitwise, Fact, Product, Sort, Term, Terms};

impl Terms {
    /// The atom as it is, unless its range leaves it one value.
    pub fn atom(&mut self, kind: AtomKind) -> Term {
        let attributes = self.attributes_of(&kind);
        let atom = Atom(self.atoms.intern(kind, attributes));
        match self.atom_range(atom).single() {
            Some(value) => self.constant(value),
            None => self.of_atom(atom),
        }
    }

    fn attributes_of(&self, kind: &AtomKind) -> Attributes {
        let all = |terms: &[Term], how: fn(Range, Range) -> Range| {
            terms[1..].iter().fold(self.attributes(terms[0]), |all, &term| all.combine(self.attributes(term), how))
        };
        let integer_in = |range, from| Attributes { bounds: Bounds::of(range), sort: Sort::Integer, ..from };
        match *kind {
            AtomKind::Apply { symbol, ref args, .. } => {
                let (ref own, has_variables) = self.symbols[symbol.0 as usize];
                let own = Attributes { bounds: own.bounds, sort: own.sort, level: own.level, has_variables };
                args.iter().fold(own, |all, &arg| all.depending_on(self.attributes(arg)))
            }
            AtomKind::Flag(fact) => integer_in(Range::FLAG, self.fact_attributes(fact)),
            AtomKind::Choice(fact, yes, no) => all(&[yes, no], Range::hull).depending_on(self.fact_attributes(fact)),
            AtomKind::Min(ref operands) => all(operands, |a, b| Range::new(a.low.min(b.low), a.high.min(b.high))),
            AtomKind::Bitwise(Bitwise::And, ref operands) => all(operands, |a, b| match (a.low >= 0, b.low >= 0) {
                (true, true) => Range::new(0, a.high.min(b.high)),
                (true, false) => Range::new(0, a.high),
                (false, true) => Range::new(0, b.high),
                (false, false) => Range::new(a.plus(b).low, a.high.max(b.high)),
            }),
            AtomKind::Bitwise(Bitwise::Or | Bitwise::Xor, ref operands) => all(operands, |a, b| {
                let widest = Range::signed(a.hull(b).width());
                if a.hull(b).low >= 0 { Range::new(0, widest.high) } else { widest }
            }),
            AtomKind::Div(a, by) => {
                self.attributes(a).combine(self.attributes(a), |a, _| a.shrunk(|end| end.div_euclid(by)))
            }
            AtomKind::Mod(a, by) => integer_in(Range::new(0, by - 1), self.attributes(a)),
            AtomKind::Quotient(a, b) => all(&[a, b], |a, b| match b.low >= 0 {
                true => a.shrunk(|end| end / b.low.max(1)).hull(Range::point(0)),
                false => Range::new(-a.magnitude(), a.magnitude()),
            }),
            AtomKind::Remainder(a, b) => all(&[a, b], |a, b| {
                let most = if is_finite(b.magnitude()) { (b.magnitude() - 1).max(0) } else { b.magnitude() };
                Range::new(a.low.clamp(-most, 0), a.high.clamp(0, most))
            }),
            AtomKind::Sum(sum) => all(&[sum.body, sum.from, sum.to], |_, _| Range::ANY),
            AtomKind::Boxed(term) => self.attributes(term),
        }
    }

    pub fn flag(&mut self, fact: Fact) -> Term {
        match fact {
            Fact::TRUE => self.constant(1),
            _ if fact.is_negated() => {
                let (one, opposite) = (self.constant(1), self.flag(!fact));
                self.sub(one, opposite)
            }
            _ => self.atom(AtomKind::Flag(fact)),
        }
    }

    /// Whether the term can only be 0 or 1.
    pub fn is_flag(&self, term: Term) -> bool {
        self.is_integer(term) && self.range(term).within(Range::FLAG)
    }

    /// What both sides share stays outside, so `if (c) s += x` and `s + (c ? x : 0)` are one term.
    pub fn choose(&mut self, fact: Fact, yes: Term, no: Term) -> Term {
        if fact.is_negated() {
            return self.choose(!fact, no, yes);
        } else if fact == Fact::TRUE || yes == no {
            return yes;
        } else if self.is_flag(yes) && self.is_flag(no) {
            let (yes, no) = (self.nonzero(yes), self.nonzero(no));
            let either = self.choose_fact(fact, yes, no);
            return self.flag(either);
        }
        let gap = self.sub(yes, no);
        if self.as_fraction(gap).is_some() {
            let flag = self.flag(fact);
            let extra = self.mul(flag, gap);
            return self.add(no, extra);
        }
        let differing = self.parts(gap);
        let is_shared = |part: &&(Product, i128)| differing.binary_search_by_key(&part.0, |other| other.0).is_err();
        let shared = self.parts(yes).iter().filter(is_shared).copied().collect();
        let shared = self.polynomial(shared, self.denominator(yes));
        let kind = AtomKind::Choice(fact, self.sub(yes, shared), self.sub(no, shared));
        let choice = self.atom(kind);
        self.add(shared, choice)
    }

    pub fn min(&mut self, a: Term, b: Term) -> Term {
        match self.at_most(a, b) {
            Fact::TRUE => return a,
            Fact::FALSE => return b,
            _ => {}
        }
        let flattened = [a, b].map(|term| match self.as_atom(term).map(|atom| self.kind(atom)) {
            Some(AtomKind::Min(inner)) => inner,
            _ => [term].into(),
        });
        let mut operands = flattened.concat();
        self.work += operands.len() as u64;
        operands.sort();
        operands.dedup();
        self.atom(AtomKind::Min(operands.into()))
    }

    pub fn max(&mut self, a: Term, b: Term) -> Term {
        let (a, b) = (self.scale(a, -1), self.scale(b, -1));
        let least = self.min(a, b);
        self.scale(least, -1)
    }

    /// The term as `by * whole + rest`, where no coefficient of `rest` is a multiple of `by`.
    fn split(&mut self, term: Term, by: i128) -> (Term, Term) {
        let (whole, rest): (Vec<(Product, i128)>, _) = self.parts(term).iter().partition(|(_, scale)| scale % by == 0);
        (self.of_parts(whole.into_iter().map(|(product, scale)| (product, scale / by)).collect()), self.of_parts(rest))
    }

    /// Rounds down. `by` is positive.
    pub fn div(&mut self, term: Term, by: i128) -> Term {
        let (whole, rest) = self.split(term, by);
        let part = match self.as_atom(rest).map(|atom| self.kind(atom)) {
            Some(AtomKind::Div(inner, first)) if is_finite(first.saturating_mul(by)) => self.div(inner, first * by),
            _ => self.atom(AtomKind::Div(rest, by)),
        };
        self.add(whole, part)
    }

    pub fn modulo(&mut self, term: Term, by: i128) -> Term {
        let (_, rest) = self.split(term, by);
        if let Some(period) = self.range(rest).shrunk(|end| end.div_euclid(by)).single() {
            return self.offset(rest, -period * by);
        }
        match self.as_atom(rest).map(|atom| self.kind(atom)) {
            Some(AtomKind::Mod(inner, wider)) if wider % by == 0 => self.modulo(inner, by),
            _ => self.atom(AtomKind::Mod(rest, by)),
        }
    }

    /// Rounds towards zero.
    pub fn quotient(&mut self, a: Term, b: Term) -> Term {
        let a = self.with_remainder(a, b).unwrap_or(a);
        let Some(by) = self.value(b).filter(|&by| by > 0) else {
            return self.atom(AtomKind::Quotient(a, b));
        };
        if self.range(a).low >= 0 || self.content(a) % by == 0 {
            return self.div(a, by);
        } else if let Some(value) = self.value(a) {
            return self.constant(value / by);
        }
        match self.as_atom(a).map(|atom| self.kind(atom)) {
            Some(AtomKind::Quotient(inner, first)) if self.value(first).is_some_and(|first| first > 0) => {
                let both = self.scale(first, by);
                self.quotient(inner, both)
            }
            _ => self.atom(AtomKind::Quotient(a, b)),
        }
    }

    /// The `x` of a term that is `x - x % by`, which has the same quotient.
    fn with_remainder(&mut self, term: Term, by: Term) -> Option<Term> {
        self.parts(term).iter().filter(|part| part.1 == -1).find_map(|&(product, _)| {
            let [atom] = *self.factors(product) else { return None };
            let AtomKind::Remainder(whole, divisor) = self.kind(atom) else { return None };
            let remainder = self.of_atom(atom);
            (divisor == by && self.add(term, remainder) == whole).then_some(whole)
        })
    }

    pub fn remainder(&mut self, a: Term, b: Term) -> Term {
        match (self.value(a), self.value(b).filter(|&by| by > 0)) {
            (Some(value), Some(by)) => self.constant(value % by),
            (_, Some(by)) if self.range(a).low >= 0 || self.content(a) % by == 0 => self.modulo(a, by),
            _ => self.atom(AtomKind::Remainder(a, b)),
        }
    }
}
