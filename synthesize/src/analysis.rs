//! One kernel through the search and then the prover.

use cufix_detect::{Exploration, SearchOptions};
use cufix_frontend::Unit;
use cufix_ir::{Kernel, LaunchFacts};

use crate::options::Options;
use crate::proof;
use crate::reasons::{NotProved, ProofStatus};

/// A kernel with all that the search and the prover found out about it.
#[derive(Clone, Debug)]
pub struct KernelAnalysis {
    pub kernel: Kernel,
    pub facts: Vec<LaunchFacts>,
    pub exploration: Exploration,
    pub proof: ProofStatus,
}

/// A compiled file with those of its kernels that the run looks at.
#[derive(Clone, Copy)]
pub struct AnalysedUnit<'a> {
    pub unit: &'a Unit,
    pub kernels: &'a [KernelAnalysis],
}

/// `facts` has an entry for each distinct launch of the kernel, and is never empty.
pub fn analyse(kernel: Kernel, facts: Vec<LaunchFacts>, options: &Options) -> KernelAnalysis {
    let (exploration, proof) = search_and_prove(&kernel, &facts, options);
    KernelAnalysis { kernel, facts, exploration, proof }
}

/// As [`analyse`], without the prover.
pub fn search_only(kernel: Kernel, facts: Vec<LaunchFacts>, options: &Options) -> KernelAnalysis {
    let exploration = search(&kernel, &facts, options);
    KernelAnalysis { kernel, facts, exploration, proof: ProofStatus::Unproved(NotProved::SearchOnly) }
}

pub(crate) fn search_and_prove(
    kernel: &Kernel,
    facts: &[LaunchFacts],
    options: &Options,
) -> (Exploration, ProofStatus) {
    let mut exploration = search(kernel, facts, options);
    let _span = tracing::info_span!("proof", kernel = kernel.name).entered();
    let status = proof::attempt(kernel, facts, &mut exploration, options);
    (exploration, status)
}

/// Where the search finds no launch that meets the host's conditions, it starts again from one that the solver finds.
fn search(kernel: &Kernel, facts: &[LaunchFacts], options: &Options) -> Exploration {
    let exploration = cufix_detect::search(kernel, facts, &options.search());
    let inputs = proof::launches(kernel, facts, &exploration.refused, options);
    if inputs.is_empty() {
        return exploration;
    }
    cufix_detect::search(kernel, facts, &SearchOptions { inputs, ..options.search() })
}
