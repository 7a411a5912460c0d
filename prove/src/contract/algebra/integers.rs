//! Division, wrap-around, and the operations whose operands may come in any order.

use cufix_ir::BinOp;

use super::{Bounds, HUGE, Node, Part, Ratio, Sort, Term, Terms, UNIT, gcd};

fn wrapped(value: i128, bits: u32, is_signed: bool) -> i128 {
    let low = Bounds::of_type(bits, is_signed).low;
    (value - low).rem_euclid(1 << bits) + low
}

impl Terms {
    /// Rounded down. The divisor is positive where the result matters.
    pub fn quotient(&mut self, dividend: Term, divisor: Term) -> Term {
        let Some(by) = self.whole(divisor).filter(|&by| by > 0) else {
            let Bounds { low, high } = self.bounds(dividend);
            let is_known = self.bounds(divisor).low > 0;
            let bounds = if is_known { Bounds::new(low.min(0), high.max(0)) } else { Bounds::ANY };
            return self.intern(Node::Quotient(dividend, divisor), Sort::Integer, bounds);
        };
        let (mut outside, mut inside): (Vec<Part>, Vec<Part>) = Default::default();
        for &(monomial, Ratio { above, .. }) in self.parts(dividend).iter() {
            let times = if monomial == UNIT || above % by == 0 { above.div_euclid(by) } else { 0 };
            outside.extend((times != 0).then_some((monomial, Ratio::whole(times))));
            inside.extend((above != times * by).then_some((monomial, Ratio::whole(above - times * by))));
        }
        let common = inside.iter().fold(by, |all, part| gcd(all, part.1.above));
        inside.iter_mut().for_each(|part| part.1.above /= common);
        let (outside, inside) = (self.polynomial(Sort::Integer, outside), self.polynomial(Sort::Integer, inside));
        let bounds = self.bounds(inside).over(by / common);
        let rest = if bounds.low == bounds.high {
            self.integer(bounds.low)
        } else {
            let divisor = self.integer(by / common);
            self.intern(Node::Quotient(inside, divisor), Sort::Integer, bounds)
        };
        let quotient = self.add(outside, rest);
        self.narrow(quotient, self.bounds(dividend).over(by))
    }

    /// Written with the quotient, so that `a / b * b + a % b` is `a`.
    pub fn remainder(&mut self, dividend: Term, divisor: Term) -> Term {
        let quotient = self.quotient(dividend, divisor);
        let most = self.mul(quotient, divisor);
        let (rest, Bounds { low, high }) = (self.sub(dividend, most), self.bounds(divisor));
        if low > 0 && high < HUGE { self.narrow(rest, Bounds::new(0, high - 1)) } else { rest }
    }

    /// A congruent term with small coefficients, and with no wrap-around that this one would undo.
    pub fn reduced(&mut self, term: Term, bits: u32) -> Term {
        let mut parts = Vec::new();
        for &(monomial, by) in self.parts(term).iter() {
            let by = wrapped(by.above, bits, bits > 1);
            match *self.node(monomial) {
                Node::Wrapped(inner, width, _) if width >= bits => {
                    let scaled = self.scale(inner, by);
                    let scaled = self.reduced(scaled, bits);
                    parts.extend_from_slice(&self.parts(scaled));
                }
                _ => parts.push((monomial, Ratio::whole(by))),
            }
        }
        self.collect(Sort::Integer, parts).unwrap_or(term)
    }

    pub fn wrap(&mut self, term: Term, bits: u32, is_signed: bool) -> Term {
        let bounds = Bounds::of_type(bits, is_signed);
        if self.bounds(term).within(bounds) {
            return term;
        }
        let term = self.reduced(term, bits);
        match self.whole(term) {
            Some(value) => self.integer(wrapped(value, bits, is_signed)),
            None if self.bounds(term).within(bounds) => term,
            None => self.intern(Node::Wrapped(term, bits, is_signed), Sort::Integer, bounds),
        }
    }

    /// `SMin` and `SMax` compare numbers. `And`, `Or` and `Xor` give the low `bits`, read as unsigned.
    pub fn fold(&mut self, op: BinOp, bits: u32, operands: &[Term]) -> Term {
        let (sort, is_bitwise, mut all) = (self.sort(operands[0]), bits > 0, Vec::new());
        for &operand in operands {
            let operand = if is_bitwise { self.reduced(operand, bits) } else { operand };
            match self.node(operand) {
                Node::Fold(own, width, inner) if (*own, *width) == (op, bits) => all.extend_from_slice(inner),
                _ if matches!(op, BinOp::Or | BinOp::Xor) && self.whole(operand) == Some(0) => {}
                _ => all.push(operand),
            }
        }
        all.sort();
        let same = all.chunk_by(|a, b| a == b);
        let all: Vec<Term> = same.filter(|same| op != BinOp::Xor || same.len() % 2 == 1).map(|same| same[0]).collect();
        self.work += all.len() as u64;
        let each = all.iter().map(|&operand| self.bounds(operand));
        let bounds = match op {
            BinOp::SMin => each.reduce(|a, b| Bounds::new(a.low.min(b.low), a.high.min(b.high))),
            BinOp::SMax => each.reduce(|a, b| Bounds::new(a.low.max(b.low), a.high.max(b.high))),
            _ => Some(Bounds::of_type(bits, false)),
        };
        match (&all[..], bounds) {
            ([], _) | (_, None) => self.integer(0),
            (&[only], _) if is_bitwise => self.wrap(only, bits, false),
            (&[only], _) => only,
            (_, Some(bounds)) if sort == Sort::Integer && bounds.low == bounds.high => self.integer(bounds.low),
            (_, Some(bounds)) => self.intern(Node::Fold(op, bits, all.into()), sort, bounds),
        }
    }

    pub fn real_of(&mut self, integer: Term) -> Term {
        let mut parts = self.parts(integer).to_vec();
        for (monomial, _) in parts.iter_mut().filter(|part| part.0 != UNIT) {
            *monomial = self.intern(Node::AsReal(*monomial), Sort::Real, Bounds::ANY);
        }
        parts.sort_by_key(|part| part.0);
        self.polynomial(Sort::Real, parts)
    }
}
