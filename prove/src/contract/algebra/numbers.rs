//! Exact fractions, and ranges of integers that may be open at either end.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ratio {
    pub above: i128,
    /// Positive, and shares no factor with `above`.
    pub below: i128,
}

/// No part of a fraction gets this big, and a range that ends here has no end.
pub const HUGE: i128 = 1 << 120;

pub fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

impl Ratio {
    pub const fn whole(above: i128) -> Ratio {
        Ratio { above, below: 1 }
    }

    pub fn new(above: i128, below: i128) -> Option<Ratio> {
        if below == 0 || above.unsigned_abs().max(below.unsigned_abs()) >= HUGE as u128 {
            return None;
        } else if below == 1 {
            return Some(Ratio::whole(above));
        }
        let common = gcd(above, below) * below.signum();
        Some(Ratio { above: above / common, below: below / common })
    }

    pub fn plus(self, other: Ratio) -> Option<Ratio> {
        let common = gcd(self.below, other.below);
        let (own, others) = (other.below / common, self.below / common);
        let above = self.above.checked_mul(own)?.checked_add(other.above.checked_mul(others)?)?;
        Ratio::new(above, self.below.checked_mul(own)?)
    }

    pub fn times(self, other: Ratio) -> Option<Ratio> {
        Ratio::new(self.above.checked_mul(other.above)?, self.below.checked_mul(other.below)?)
    }
}

/// Both ends count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub low: i128,
    pub high: i128,
}

impl Bounds {
    pub const ANY: Bounds = Bounds { low: -HUGE, high: HUGE };

    pub fn new(low: i128, high: i128) -> Bounds {
        Bounds { low: low.clamp(-HUGE, HUGE - 1), high: high.clamp(1 - HUGE, HUGE) }
    }

    pub fn point(value: i128) -> Bounds {
        Bounds::new(value, value)
    }

    pub fn of_type(bits: u32, is_signed: bool) -> Bounds {
        let low = if is_signed { -(1 << (bits - 1)) } else { 0 };
        Bounds::new(low, low + (1 << bits) - 1)
    }

    pub fn plus(self, other: Bounds) -> Bounds {
        let end = |a: i128, b: i128| [a, b].into_iter().find(|end| end.abs() == HUGE).unwrap_or(a + b);
        Bounds::new(end(self.low, other.low), end(self.high, other.high))
    }

    pub fn times(self, other: Bounds) -> Bounds {
        let corners = [self.low, self.high].map(|a| [other.low, other.high].map(|b| a.saturating_mul(b)));
        let corners = corners.as_flattened().iter();
        Bounds::new(corners.clone().fold(i128::MAX, |a, &b| a.min(b)), corners.fold(i128::MIN, |a, &b| a.max(b)))
    }

    /// Rounded down, by a positive number.
    pub fn over(self, divisor: i128) -> Bounds {
        let end = |end: i128| if end.abs() == HUGE { end } else { end.div_euclid(divisor) };
        Bounds::new(end(self.low), end(self.high))
    }

    pub fn hull(self, other: Bounds) -> Bounds {
        Bounds::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn meet(self, other: Bounds) -> Bounds {
        Bounds::new(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn within(self, other: Bounds) -> bool {
        other.low <= self.low && self.high <= other.high
    }
}
