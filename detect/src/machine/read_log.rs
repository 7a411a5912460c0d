//! The reads of shared memory that are not in the shadow yet.
//!
//! A read of shared memory that nothing has written since the last barrier can only race with a later write. It is
//! noted in this log, which the next barrier throws away; the shadow gets it only if such a write comes first.

use std::ops::Range;

use super::pages::Stamp;

#[derive(Default)]
pub struct DeferredReads {
    /// The first thread's stamp, the width, and a range of `addresses` with one for each thread.
    pub groups: Vec<(Stamp, usize, Range<usize>)>,
    pub addresses: Vec<u32>,
}

impl DeferredReads {
    pub fn clear(&mut self) {
        self.groups.clear();
        self.addresses.clear();
    }

    #[inline]
    pub fn add(&mut self, first: Stamp, width: usize, addresses: &[u64]) {
        let start = self.addresses.len();
        self.addresses.extend(addresses.iter().map(|&address| address as u32));
        match self.groups.last_mut() {
            Some((stamp, _, known)) if stamp.plus_threads(known.len()) == first => known.end = self.addresses.len(),
            _ => self.groups.push((first, width, start..self.addresses.len())),
        }
    }
}
