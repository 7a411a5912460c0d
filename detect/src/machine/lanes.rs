//! A set of a block's threads.

use std::ops::{BitAnd, BitOr, Range, Sub};

use cufix_ir::WARP;

/// One word for each warp.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Lanes(pub [u32; 32]);

/// The derived one calls `memcmp`.
impl PartialEq for Lanes {
    #[inline]
    fn eq(&self, other: &Lanes) -> bool {
        self.0.iter().zip(&other.0).fold(0, |any, (a, b)| any | (a ^ b)) == 0
    }
}

/// The positions of a word's set bits, lowest first.
pub fn bits(mut word: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        lowest
    })
}

impl Lanes {
    pub fn first_n(count: usize) -> Lanes {
        Lanes(std::array::from_fn(|warp| ((1u64 << count.saturating_sub(warp * WARP).min(WARP)) - 1) as u32))
    }

    pub fn only(thread: usize) -> Lanes {
        let mut lanes = Lanes::default();
        lanes.insert(thread);
        lanes
    }

    pub fn of_warp(warp: usize, word: u32) -> Lanes {
        let mut lanes = Lanes::default();
        lanes.0[warp] = word;
        lanes
    }

    /// `size` is one or two warps.
    pub fn of_wavefront(size: usize, wavefront: usize, members: u64) -> Lanes {
        let (mut lanes, words) = (Lanes::default(), size / WARP);
        (0..words).for_each(|word| lanes.0[wavefront * words + word] = (members >> (word * WARP)) as u32);
        lanes
    }

    #[inline]
    pub fn insert(&mut self, thread: usize) {
        self.0[thread / WARP] |= 1 << (thread % WARP);
    }

    pub fn remove(&mut self, thread: usize) {
        self.0[thread / WARP] &= !(1 << (thread % WARP));
    }

    #[inline]
    pub fn contains(&self, thread: usize) -> bool {
        self.0[thread / WARP] >> (thread % WARP) & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Each warp that has a member, with its members.
    pub fn warps(self) -> impl Iterator<Item = (usize, u32)> {
        self.0.into_iter().enumerate().filter(|(_, word)| *word != 0)
    }

    /// Each wavefront of this size that has a member, with its members.
    pub fn wavefronts(self, size: usize) -> impl Iterator<Item = (usize, u64)> {
        let words = size / WARP;
        let joined =
            move |at: usize| (0..words).map(|word| u64::from(self.0[at * words + word]) << (word * WARP)).sum();
        (0..self.0.len() / words).map(joined).enumerate().filter(|(_, members)| *members != 0)
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        self.warps().flat_map(|(warp, word)| bits(word).map(move |lane| warp * WARP + lane))
    }

    pub fn first(self) -> Option<usize> {
        self.iter().next()
    }

    /// Replaces `runs` with the ranges of adjacent members.
    pub fn write_runs(&self, runs: &mut Vec<Range<usize>>) {
        runs.clear();
        for (warp, &word) in self.0.iter().enumerate() {
            let (mut rest, mut at) = (u64::from(word), warp * WARP);
            while rest != 0 {
                let gap = rest.trailing_zeros() as usize;
                let length = (rest >> gap).trailing_ones() as usize;
                match runs.last_mut() {
                    Some(last) if last.end == at + gap => last.end += length,
                    _ => runs.push(at + gap..at + gap + length),
                }
                (rest, at) = (rest >> (gap + length), at + gap + length);
            }
        }
    }
}

macro_rules! operators {
    ($($name:ident $method:ident |$a:ident, $b:ident| $word:expr;)*) => {$(
        impl $name for Lanes {
            type Output = Lanes;

            #[inline]
            fn $method(self, other: Lanes) -> Lanes {
                Lanes(std::array::from_fn(|warp| {
                    let ($a, $b) = (self.0[warp], other.0[warp]);
                    $word
                }))
            }
        }
    )*};
}

operators! {
    BitOr bitor |a, b| a | b;
    BitAnd bitand |a, b| a & b;
    Sub sub |a, b| a & !b;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_cross_warps() {
        let mut runs = Vec::new();
        ((Lanes::first_n(70) - Lanes::only(3)) | Lanes::only(1023)).write_runs(&mut runs);
        assert_eq!(runs, [0..3, 4..70, 1023..1024]);
    }
}
