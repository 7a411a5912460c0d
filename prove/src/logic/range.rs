//! Intervals of integers.

/// Ends at or beyond this are infinite.
const INFINITY: i128 = 1 << 120;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

pub fn is_finite(end: i128) -> bool {
    end.unsigned_abs() < INFINITY as u128
}

impl Range {
    pub const FLAG: Range = Range { low: 0, high: 1 };
    pub const ANY: Range = Range { low: -INFINITY, high: INFINITY };
    pub const NATURAL: Range = Range { low: 0, high: INFINITY };

    pub fn new(low: i128, high: i128) -> Range {
        Range { low: low.clamp(-INFINITY, INFINITY - 1), high: high.clamp(1 - INFINITY, INFINITY) }
    }

    pub fn at_least(low: i128) -> Range {
        Range::new(low, INFINITY)
    }

    pub fn at_most(high: i128) -> Range {
        Range::new(-INFINITY, high)
    }

    /// The low and the high end, where they are finite.
    pub fn ends(self) -> [Option<i128>; 2] {
        [self.low, self.high].map(|end| is_finite(end).then_some(end))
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

    /// Those that it holds, with 0 and with the lowest value of a signed type, whose bits are a power of two as well.
    pub fn powers_of_two(self) -> impl Iterator<Item = i128> {
        let lowest = Some(self.low).filter(|low| *low < 0 && low.unsigned_abs().is_power_of_two());
        let all = lowest.into_iter().chain([0]).chain((0..64).map(|bit| 1 << bit));
        all.filter(move |&value| Range::point(value).within(self))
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
        Range::new(sum(self.low, other.low, -INFINITY), sum(self.high, other.high, INFINITY))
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

    /// Holds the exact quotient of each value by a positive number.
    pub fn divided(self, by: i128) -> Range {
        self.shrunk(|end| end.div_euclid(by)).hull(self.shrunk(|end| -(-end).div_euclid(by)))
    }

    /// The bits of the narrowest signed integer that holds every value.
    pub fn width(self) -> u32 {
        129 - self.high.max(!self.low).max(0).leading_zeros()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// Holds every value.
    pub sure: Range,
    /// Holds the values while grids, sizes and iteration counts are small. It only decides what may be assumed not to
    /// overflow.
    pub usual: Range,
}

impl Bounds {
    /// How far a grid's extent, a size or an iteration count usually goes.
    const USUAL: i128 = 256;
    pub const ANY: Bounds = Bounds { sure: Range::ANY, usual: Range::ANY };

    pub fn of(sure: Range) -> Bounds {
        Bounds { sure, usual: sure }
    }

    pub fn usually_small(sure: Range) -> Bounds {
        let nearest = 0.clamp(sure.low, sure.high);
        let usual = Range::new(nearest - Bounds::USUAL, nearest + Bounds::USUAL);
        Bounds { sure, usual: usual.meet(sure).unwrap_or(sure) }
    }

    /// Bounds that share no value with `range` stay as they are.
    pub fn narrowed(self, range: Range) -> Bounds {
        let sure = self.sure.meet(range).unwrap_or(self.sure);
        Bounds { sure, usual: self.usual.meet(sure).unwrap_or(sure) }
    }

    pub fn combine(self, other: Bounds, how: impl Fn(Range, Range) -> Range) -> Bounds {
        Bounds { sure: how(self.sure, other.sure), usual: how(self.usual, other.usual) }
    }
}
