//! Names from earlier releases.

use cufix_ir::{InstId, Kernel};

use crate::race::{Counterexample, Purpose, other_purpose};

#[deprecated = "use `Counterexample`"]
pub type Model = Counterexample;

#[deprecated = "use `other_purpose`"]
pub fn other_duty(kernel: &Kernel, barrier: InstId) -> Option<Purpose> {
    other_purpose(kernel, barrier)
}

#[deprecated = "use `verify`"]
pub mod contract {
    pub use crate::verify::{CoverPoint as Part, FailingCase as Breach, Target as Subject, *};
}
