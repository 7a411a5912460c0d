//! The names that earlier releases exported.

use cufix_ir::{Kernel, LaunchFacts};

use crate::analysis::{AnalysedUnit, KernelAnalysis, analyse};
use crate::options::Options;
use crate::patch::{Exclusions, RedundantBarrier, Resolution};
use crate::query_cache::QueryCache;
use crate::reasons::ProofStatus;

#[deprecated(note = "renamed to `AnalysedUnit`")]
pub type Analysed<'a> = AnalysedUnit<'a>;
#[deprecated(note = "renamed to `KernelAnalysis`")]
pub type Examined = KernelAnalysis;
#[deprecated(note = "renamed to `QueryCache`")]
pub type Memo<'a> = QueryCache<'a>;
#[deprecated(note = "renamed to `RedundantBarrier`")]
pub type Redundant = RedundantBarrier;
#[deprecated(note = "renamed to `Resolution`")]
pub type Remedy = Resolution;
#[deprecated(note = "renamed to `Exclusions`")]
pub type Spared<'a> = Exclusions<'a>;
#[deprecated(note = "renamed to `ProofStatus`")]
pub type Verdict = ProofStatus;

#[deprecated(note = "renamed to `analyse`")]
pub fn examine(kernel: Kernel, facts: Vec<LaunchFacts>, options: &Options) -> KernelAnalysis {
    analyse(kernel, facts, options)
}

impl QueryCache<'_> {
    #[deprecated(note = "renamed to `analyse`")]
    pub fn examine(self, kernel: Kernel, facts: Vec<LaunchFacts>, options: &Options) -> KernelAnalysis {
        self.analyse(kernel, facts, options)
    }
}
