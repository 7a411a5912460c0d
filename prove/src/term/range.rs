//! Intervals of integers.

/// Ends at or beyond this are infinite.
const FAR: i128 = 1 << 120;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

pub fn is_finite(end: i128) -> bool {
    end.abs() < FAR
}

impl Range {
    pub const FLAG: Range = Range { low: 0, high: 1 };

    pub fn new(low: i128, high: i128) -> Range {
        Range { low: low.clamp(-FAR, FAR), high: high.clamp(-FAR, FAR) }
    }

    pub fn point(value: i128) -> Range {
        Range::new(value, value)
    }

    pub fn signed(bits: u32) -> Range {
        Range::new(-(1 << (bits - 1)), (1 << (bits - 1)) - 1)
    }

    pub fn unsigned(bits: u32) -> Range {
        Range::new(0, (1 << bits) - 1)
    }

    pub fn within(self, outer: Range) -> bool {
        outer.low <= self.low && self.high <= outer.high
    }

    pub fn single(self) -> Option<i128> {
        (self.low == self.high && is_finite(self.low)).then_some(self.low)
    }

    pub fn magnitude(self) -> i128 {
        self.low.abs().max(self.high.abs())
    }

    pub fn hull(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// `None` if they share no value.
    pub fn meet(self, other: Range) -> Option<Range> {
        Some(Range::new(self.low.max(other.low), self.high.min(other.high))).filter(|both| both.low <= both.high)
    }

    pub fn plus(self, other: Range) -> Range {
        let sum = |a: i128, b: i128, far: i128| if is_finite(a) && is_finite(b) { a + b } else { far };
        Range::new(sum(self.low, other.low, -FAR), sum(self.high, other.high, FAR))
    }

    pub fn times(self, other: Range) -> Range {
        let corners = [self.low, self.high].map(|a| [other.low, other.high].map(|b| Range::point(a.saturating_mul(b))));
        corners[0][0].hull(corners[0][1]).hull(corners[1][0]).hull(corners[1][1])
    }

    /// The image under a rising function that takes each end no farther from 0.
    pub fn shrunk(self, function: impl Fn(i128) -> i128) -> Range {
        let end = |end: i128| if is_finite(end) { function(end) } else { end };
        Range::new(end(self.low), end(self.high))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub sure: Range,
    /// The range while grids, sizes and round numbers are small. It only decides what may be assumed not to overflow.
    pub usual: Range,
}

impl Bounds {
    /// How far a grid's side, a size or a round number usually goes.
    const USUAL: i128 = 256;

    pub fn of(sure: Range) -> Bounds {
        Bounds { sure, usual: sure }
    }

    pub fn usually_small(sure: Range) -> Bounds {
        let nearest = 0.clamp(sure.low, sure.high);
        let usual = Range::new(nearest - Bounds::USUAL, nearest + Bounds::USUAL);
        Bounds { sure, usual: usual.meet(sure).unwrap_or(sure) }
    }

    pub fn combine(self, other: Bounds, how: impl Fn(Range, Range) -> Range) -> Bounds {
        Bounds { sure: how(self.sure, other.sure), usual: how(self.usual, other.usual) }
    }
}
