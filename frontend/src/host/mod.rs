//! Reads how the host code launches each kernel.

use cufix_ir::{Kernel, LaunchFacts};

use crate::Unit;

/// The host code of all the files of a run.
pub struct Hosts;

impl Hosts {
    pub fn new(_units: &[&Unit]) -> Hosts {
        Hosts
    }

    /// For each kernel of `unit`, each way in which it is launched. One with no launch in sight gets one
    /// entry, with no `place`, that holds the kernel's own evidence.
    pub fn launches(&self, _unit: &Unit, kernels: &[Kernel]) -> Vec<Vec<LaunchFacts>> {
        kernels.iter().map(|kernel| vec![LaunchFacts::unknown(kernel)]).collect()
    }
}
