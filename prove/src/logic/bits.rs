//! Bitwise operations, and wrap-around to a width.

use super::range::Range;
use super::terms::{AtomKind, Bitwise, Product, Term, Terms};

impl Terms {
    pub fn bitwise(&mut self, op: Bitwise, a: Term, b: Term) -> Term {
        if let Some(common) = self.plain_and(a, b) {
            return self.bitwise_from_and(op, [a, b], common);
        }
        let flattened = [a, b].map(|term| match self.as_atom(term).map(|atom| self.kind(atom)) {
            Some(AtomKind::Bitwise(own, inner)) if own == op => inner,
            _ => [term].into(),
        });
        let mut all = flattened.concat();
        self.work += all.len() as u64;
        all.sort();
        let repeats = all.chunk_by(|a, b| a == b).filter(|same| op != Bitwise::Xor || same.len() % 2 == 1);
        self.bitwise_atom(op, &Vec::from_iter(repeats.map(|same| same[0])))
    }

    /// The operands are sorted and distinct.
    pub(super) fn bitwise_atom(&mut self, op: Bitwise, operands: &[Term]) -> Term {
        match *operands {
            [] => Term::ZERO,
            [only] => only,
            _ => self.atom(AtomKind::Bitwise(op, operands.into())),
        }
    }

    /// The operation on two terms whose bitwise and is `common`.
    pub(super) fn bitwise_from_and(&mut self, op: Bitwise, [a, b]: [Term; 2], common: Term) -> Term {
        match op {
            Bitwise::And => common,
            Bitwise::Or => self.linear(&[(1, a), (1, b), (-1, common)]),
            Bitwise::Xor => self.linear(&[(1, a), (1, b), (-2, common)]),
        }
    }

    /// `a & b`, where arithmetic can say it.
    fn plain_and(&mut self, a: Term, b: Term) -> Option<Term> {
        for (term, other) in [(a, b), (b, a)] {
            if let Some(mask) = self.value(other) {
                return Some(self.masked(term, mask));
            }
            let lowest_bit = 1 << self.content(term).trailing_zeros().min(100);
            if self.range(other).within(Range::new(0, lowest_bit - 1)) {
                return Some(Term::ZERO);
            }
        }
        if a == b {
            return Some(a);
        }
        (self.is_flag(a) && self.is_flag(b)).then(|| {
            let first = self.nonzero(a);
            self.choose(first, b, Term::ZERO)
        })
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

    /// A term that is congruent modulo `2^bits`, with small coefficients and no wrap-around that this one would undo.
    pub fn reduced(&mut self, term: Term, bits: u32) -> Term {
        let (size, low) = (1 << bits, if bits > 1 { Range::signed(bits).low } else { 0 });
        let residue = |scale: i128| (scale - low).rem_euclid(size) + low;
        let (mut kept, mut unwrapped) = (Vec::new(), Vec::new());
        for &(product, scale) in self.parts(term).iter() {
            match self.wrapped_in(product, size) {
                Some(inner) => unwrapped.push((residue(scale), self.reduced(inner, bits))),
                None => kept.push((product, residue(scale))),
            }
        }
        unwrapped.push((1, self.of_parts(kept)));
        let sum = self.linear(&unwrapped);
        self.of_parts(self.parts(sum).iter().map(|&(product, scale)| (product, residue(scale))).collect())
    }

    /// What the product is a remainder of, if that is congruent to it modulo `size`.
    fn wrapped_in(&self, product: Product, size: i128) -> Option<Term> {
        let [atom] = *self.factors(product) else { return None };
        let AtomKind::Mod(inner, by) = self.kind(atom) else { return None };
        (by % size == 0).then_some(inner)
    }

    /// The congruent value in `range`, which is that of a signed or an unsigned integer type.
    /// Where it may differ from the term, that shows as a `Mod` atom.
    pub fn wrap(&mut self, term: Term, range: Range) -> Term {
        if self.range(term).within(range) {
            return term;
        }
        let size = range.high - range.low + 1;
        let reduced = self.reduced(term, size.ilog2());
        let raised = self.offset(reduced, -range.low);
        let remainder = match self.value(raised) {
            _ if self.range(reduced).within(range) => raised,
            Some(value) => self.constant(value.rem_euclid(size)),
            None => self.atom(AtomKind::Mod(raised, size)),
        };
        self.offset(remainder, range.low)
    }
}
