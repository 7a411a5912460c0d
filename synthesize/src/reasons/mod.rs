//! What the synthesizer says about its results, as data. Only the `Display` of each type makes text.

mod advice;
mod fix;
mod idleness;
mod pipeline;
mod proof;

pub use self::advice::{Advice, Declined, DivergenceRisk, Regression};
pub use self::fix::{Action, ActionKind, FixSummary};
pub use self::idleness::{IdleCase, IdleCause, Idleness, Kept, RemovalAssumption};
pub use self::pipeline::PipelineAdvice;
pub use self::proof::{NotProved, ProofStatus, Vacuity};
