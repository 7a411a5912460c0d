//! Brings the prover to bear on a kernel that the search has been through.

use cufix_detect::Exploration;
use cufix_ir::{Kernel, LaunchFacts};

use crate::Options;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Free of races and divergence for every input that meets the launch facts.
    Proved,
    /// Why not.
    Unproved(String),
}

/// Adds to `exploration` what the solver's models show in the simulator.
pub fn settle(_kernel: &Kernel, _facts: &[LaunchFacts], _exploration: &mut Exploration, _options: &Options) -> Verdict {
    Verdict::Unproved("the prover did not run".to_owned())
}
