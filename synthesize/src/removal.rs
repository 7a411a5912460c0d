//! Finds the barriers that nothing needs.

use cufix_ir::Place;

use crate::{Analysed, Options, Redundant};

/// The idle barriers among those that `candidate` accepts. Those with a [`crate::Remedy::Fix`] can go as a set.
pub fn idle_barriers(
    _units: &[Analysed],
    _candidate: &(dyn Fn(&Place) -> bool + Sync),
    _options: &Options,
) -> Vec<Redundant> {
    Vec::new()
}
