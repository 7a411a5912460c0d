//! The operations that are no polynomials: choices, division and bits.

use super::{AtomKind, Bounds, Fact, Product, Range, Term, Terms, Traits, is_finite};

impl Terms {
    pub fn atom(&mut self, kind: AtomKind) -> Term {
        let traits = self.traits_of(&kind);
        if let Some(value) = traits.bounds.sure.single() {
            return self.constant(value);
        }
        let atom = super::Atom(self.atoms.intern(kind, traits));
        self.of_atom(atom)
    }

    fn traits_of(&self, kind: &AtomKind) -> Traits {
        let both = |a: Term, b: Term, how: fn(Range, Range) -> Range| self.traits(a).combine(self.traits(b), how);
        let fixed = |range: Range, from: Traits| Traits { bounds: Bounds::of(range), ..from };
        match *kind {
            AtomKind::Unknown { symbol, ref args, .. } => {
                args.iter().fold(self.symbols[symbol.0 as usize], |all, &arg| all.depending_on(self.traits(arg)))
            }
            AtomKind::Flag(fact) => fixed(Range::FLAG, self.fact_traits(fact)),
            AtomKind::Choice(fact, yes, no) => both(yes, no, Range::hull).depending_on(self.fact_traits(fact)),
            AtomKind::Min(a, b) => both(a, b, |a, b| Range::new(a.low.min(b.low), a.high.min(b.high))),
            AtomKind::Div(a, by) => self.traits(a).combine(self.traits(a), |a, _| a.shrunk(|end| end.div_euclid(by))),
            AtomKind::Mod(a, by) => fixed(Range::new(0, by - 1), self.traits(a)),
            AtomKind::Quotient(a, b) => both(a, b, |a, b| match b.low >= 0 {
                true => a.shrunk(|end| end / b.low.max(1)).hull(Range::point(0)),
                false => Range::new(-a.magnitude(), a.magnitude()),
            }),
            AtomKind::Remainder(a, b) => both(a, b, |a, b| {
                let most = if is_finite(b.magnitude()) { (b.magnitude() - 1).max(0) } else { b.magnitude() };
                Range::new(a.low.clamp(-most, 0), a.high.clamp(0, most))
            }),
            AtomKind::And(a, b) => both(a, b, |a, b| match (a.low >= 0, b.low >= 0) {
                (true, true) => Range::new(0, a.high.min(b.high)),
                (true, false) => Range::new(0, a.high),
                (false, true) => Range::new(0, b.high),
                (false, false) => Range::new(a.plus(b).low, a.high.max(b.high)),
            }),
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

    pub fn choose(&mut self, fact: Fact, yes: Term, no: Term) -> Term {
        if fact.is_negated() {
            return self.choose(!fact, no, yes);
        } else if fact == Fact::TRUE || yes == no {
            return yes;
        } else if self.range(yes).hull(self.range(no)).within(Range::FLAG) {
            let (yes, no) = (self.nonzero(yes), self.nonzero(no));
            let cases = [self.all(&[fact, yes]), self.all(&[!fact, no])];
            let either = self.any(&cases);
            return self.flag(either);
        }
        let gap = self.sub(yes, no);
        if let Some(gap) = self.value(gap) {
            let flag = self.flag(fact);
            return self.add_scaled(no, gap, flag);
        }
        // What both sides share stays outside, where it can cancel.
        let other = self.parts(no);
        let common = self.parts(yes).iter().filter(|part| other.contains(part)).copied().collect();
        let common = self.sum(common);
        let kind = AtomKind::Choice(fact, self.sub(yes, common), self.sub(no, common));
        let choice = self.atom(kind);
        self.add(common, choice)
    }

    pub fn min(&mut self, a: Term, b: Term) -> Term {
        match self.at_most(a, b) {
            Fact::TRUE => a,
            Fact::FALSE => b,
            _ => self.atom(AtomKind::Min(a.min(b), a.max(b))),
        }
    }

    pub fn max(&mut self, a: Term, b: Term) -> Term {
        let (a, b) = (self.scale(a, -1), self.scale(b, -1));
        let least = self.min(a, b);
        self.scale(least, -1)
    }

    /// The term as `by * whole + rest`, where no coefficient of `rest` is a multiple of `by`.
    fn split(&mut self, term: Term, by: i128) -> (Term, Term) {
        let (whole, rest): (Vec<(Product, i128)>, _) = self.parts(term).iter().partition(|(_, scale)| scale % by == 0);
        (self.sum(whole.into_iter().map(|(product, scale)| (product, scale / by)).collect()), self.sum(rest))
    }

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

    pub fn quotient(&mut self, a: Term, b: Term) -> Term {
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

    pub fn remainder(&mut self, a: Term, b: Term) -> Term {
        match (self.value(a), self.value(b).filter(|&by| by > 0)) {
            (Some(value), Some(by)) => self.constant(value % by),
            (_, Some(by)) if self.range(a).low >= 0 || self.content(a) % by == 0 => self.modulo(a, by),
            _ => self.atom(AtomKind::Remainder(a, b)),
        }
    }

    pub fn bit_and(&mut self, a: Term, b: Term) -> Term {
        for (term, other) in [(a, b), (b, a)] {
            if let Some(mask) = self.value(other) {
                return self.masked(term, mask);
            }
            let lowest_bit = 1 << self.content(term).trailing_zeros().min(100);
            if self.range(other).within(Range::new(0, lowest_bit - 1)) {
                return Term::ZERO;
            }
        }
        if a == b {
            a
        } else if self.range(a).hull(self.range(b)).within(Range::FLAG) {
            let first = self.nonzero(a);
            self.choose(first, b, Term::ZERO)
        } else {
            self.atom(AtomKind::And(a.min(b), a.max(b)))
        }
    }

    /// Each run of set bits is a remainder of a quotient.
    pub fn masked(&mut self, term: Term, mut mask: i128) -> Term {
        if mask < 0 {
            let cleared = self.masked(term, !mask);
            return self.sub(term, cleared);
        }
        let mut sum = Term::ZERO;
        while mask != 0 {
            let start = mask.trailing_zeros();
            let length = (mask >> start).trailing_ones();
            let shifted = self.div(term, 1 << start);
            let run = self.modulo(shifted, 1 << length);
            sum = self.add_scaled(sum, 1 << start, run);
            mask &= -1 << (start + length);
        }
        sum
    }
}
