//! What to tell the user about a finding that the patch leaves alone.

use std::fmt::{self, Display, Formatter};

use cufix_detect::Incomplete;
use cufix_ir::Location;
use cufix_prove::{Hazard, Reason};
use cufix_rewrite::Obstacle;

use super::fix::FixSummary;
use super::idleness::RemovalAssumption;
use super::pipeline::PipelineAdvice;

/// A finding's `suggestion`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Advice {
    OutOfBounds,
    /// `present` are the lanes that ran the operation in the witness.
    WrongMask {
        present: u64,
    },
    AbsentSource,
    Unwritten,
    EarlyReset,
    LostUpdate,
    SameStoreByBlocks,
    SameStoreByThreads,
    AtomicScopeTooNarrow,
    UpdateAcrossBlocks,
    FenceOrSecondKernel,
    SecondKernel,
    SetBeforeLaunch,
    WaitForCopy,
    AcquireFlag,
    OwnBarrierId,
    AmbiguousArmOrder,
    ConsumerFirst,
    Pipeline(PipelineAdvice),
    Declined(Declined),
    FailedValidation(Regression),
    /// A fix that only `--unsafe-fixes` applies.
    Withheld(FixSummary, DivergenceRisk),
    RemoveIf(RemovalAssumption),
    /// With what may happen if the assumption fails, and a condition that is proved to rule that out.
    RemoveIfOtherwise {
        assumption: RemovalAssumption,
        hazard: Hazard,
        requires: Option<String>,
    },
    RemoveIfRuledOut(Hazard),
    /// With a condition that is proved to rule the hazard out.
    Require {
        hazard: Hazard,
        requires: String,
    },
    KeepForOthers(Hazard),
    /// With why the prover gave up.
    RemoveIfProved(Reason),
    NotAStatement,
    /// With the compiler's message.
    RemovalDidNotCompile(String),
    /// The atomics for a lost update, which only `--unsafe-fixes` writes.
    WithheldAtomic(FixSummary),
    /// Why none could be written for a lost update.
    NoAtomic(Declined),
}

impl Display for Advice {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::OutOfBounds => write!(f, "no barrier helps: check the index against the size, or allocate more"),
            Self::WrongMask { present } => write!(
                f,
                "pass the lanes that come here ({present:#010x} in this launch), from a ballot ahead of the branch if \
                 they vary; or let every lane make the call"
            ),
            Self::AbsentSource => write!(
                f,
                "keep the shuffled value only where its source lane takes part, or let every lane take part with a \
                 neutral value"
            ),
            Self::Unwritten => write!(
                f,
                "write every element that is read, with a neutral value where there is no input, or leave those \
                 elements out"
            ),
            Self::EarlyReset => write!(
                f,
                "let the last block to leave the wait reset it, counted in a second counter; or never reset it, and wait \
                 for a higher count each time"
            ),
            Self::LostUpdate => write!(
                f,
                "no barrier helps, because several threads update this place from one statement: use an atomic \
                 such as atomicAdd, or let one thread do it"
            ),
            Self::SameStoreByBlocks => write!(
                f,
                "no barrier helps, because threads of different blocks write this place from one statement: make \
                 the index depend on blockIdx, let one thread write, or use an atomic"
            ),
            Self::SameStoreByThreads => write!(
                f,
                "no barrier helps, because several threads write this place from one statement: give each its \
                 own element, guard it as in `if (threadIdx.x == 0)`, or use an atomic"
            ),
            Self::AtomicScopeTooNarrow => write!(
                f,
                "no barrier helps, because the threads are in different blocks: use an atomic of device scope, \
                 without `_block`"
            ),
            Self::UpdateAcrossBlocks => write!(
                f,
                "no block barrier helps, because the threads are in different blocks: use an atomic such as \
                 atomicAdd, or write to a second buffer"
            ),
            Self::FenceOrSecondKernel => write!(
                f,
                "no block barrier helps, because the threads are in different blocks: if an atomic or a flag \
                 hands this data over, put __threadfence() between the write and the signal; otherwise move the \
                 later access to a second kernel"
            ),
            Self::SecondKernel => write!(
                f,
                "no block barrier helps, because the threads are in different blocks: move the later access to a \
                 second kernel"
            ),
            Self::SetBeforeLaunch => write!(
                f,
                "no block barrier helps, because other blocks may run their atomics before or after this store: set \
                 the value ahead of the launch, with cudaMemsetAsync or in an earlier kernel"
            ),
            Self::WaitForCopy => write!(
                f,
                "a barrier does not wait for an asynchronous copy: commit the copy and wait for its group first \
                 (__pipeline_wait_prior, cp.async.wait_group), or wait on its pipeline or cuda::barrier; after the \
                 wait for a group, other threads still need a barrier"
            ),
            Self::AcquireFlag => write!(
                f,
                "a relaxed read of a flag acquires nothing: read it with memory_order_acquire, or put \
                 __threadfence() between that read and this access"
            ),
            Self::OwnBarrierId => write!(
                f,
                "a named barrier lets go whichever warps come first: give each group of warps an id of its own, or \
                 count all the threads that come to it"
            ),
            Self::AmbiguousArmOrder => write!(
                f,
                "one arm of the branch reads what the other overwrites, and nothing shows whether it is meant to \
                 get the old value or the new: put the arms one after the other in the right order, with a \
                 barrier between them"
            ),
            Self::ConsumerFirst => write!(
                f,
                "the read stands ahead of the only write, so with a barrier between them it would always find \
                 uninitialised memory: move the read behind the write and a barrier"
            ),
            Self::Pipeline(advice) => advice.fmt(f),
            Self::Declined(why) => {
                write!(f, "a barrier that all the threads reach is needed here, but none could be placed: {why}")
            }
            Self::FailedValidation(why) => write!(f, "a patch was found and failed its check: {why}"),
            Self::Withheld(fix, risk) => {
                write!(f, "{fix}. All threads got there in every simulation, but {risk}; --unsafe-fixes applies it")
            }
            Self::RemoveIf(assumption) => write!(f, "remove it if {assumption}; --unsafe-fixes does"),
            Self::RemoveIfOtherwise { assumption, hazard, requires } => {
                write!(f, "{}. Otherwise {hazard}", Self::RemoveIf(assumption.clone()))?;
                requires.iter().try_for_each(|it| write!(f, "; `// cufix: requires {it}` rules that out"))
            }
            Self::Require { hazard, requires } => {
                write!(f, "without it {hazard}; if callers keep to it, `// cufix: requires {requires}` rules that out")
            }
            Self::KeepForOthers(hazard) => write!(f, "keep it: in the others, {hazard} without it"),
            Self::RemoveIfRuledOut(hazard) => write!(f, "remove it only if you can rule this out: {hazard}"),
            Self::RemoveIfProved(reason) => write!(f, "remove it only if you can rule this out: {reason}"),
            Self::NotAStatement => write!(f, "remove it by hand: it is not a statement of its own"),
            Self::RemovalDidNotCompile(error) => write!(f, "remove it by hand; the patch did not compile: {error}"),
            Self::WithheldAtomic(fix) => {
                write!(
                    f,
                    "no barrier helps, because several threads update this place: {fix}; --unsafe-fixes applies it"
                )
            }
            Self::NoAtomic(why) => write!(
                f,
                "no barrier helps, because several threads update this place: use an atomic or a loop around \
                 atomicCAS, or let one thread do it. None could be written here: {why}"
            ),
        }
    }
}

impl Advice {
    /// Whether the race is between several threads that run one store together.
    pub(crate) fn is_about_one_store(&self) -> bool {
        matches!(
            self,
            Advice::LostUpdate
                | Advice::SameStoreByBlocks
                | Advice::SameStoreByThreads
                | Advice::WithheldAtomic(_)
                | Advice::NoAtomic(_)
        )
    }
}

/// Why no barrier could be placed for an error that one would fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Declined {
    Obstacle(Obstacle),
    MayDiverge(DivergenceRisk),
    DivergentCall,
    SystemHeader,
    /// The simulator saw divergence at a site that no branch controls.
    UnexplainedDivergence,
    NoGridPoint,
    RaceRemains,
    TooManySteps,
    NoProgress,
    NotReproduced,
    /// Overload resolution would no longer pick this function.
    CalleeChanged(String),
    RestructuringDidNotCompile,
    /// With the compiler's message.
    MarkersDidNotCompile(String),
    /// With the compiler's message.
    PatchDidNotCompile(String),
    InternalError,
    AtomicOnLocal,
    /// With the function that would hold an atomic.
    UnseenCaller(String),
}

impl Display for Declined {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Obstacle(obstacle) => obstacle.fmt(f),
            Self::MayDiverge(risk) => risk.fmt(f),
            Self::DivergentCall => {
                write!(f, "only some threads call the function that would hold it; make the call from uniform code")
            }
            Self::SystemHeader => write!(f, "the code is in a system header"),
            Self::UnexplainedDivergence => write!(f, "the threads drift apart there"),
            Self::NoGridPoint => write!(f, "the whole grid passes no point between the two accesses"),
            Self::RaceRemains => write!(f, "the race outlives every barrier that was tried"),
            Self::TooManySteps => write!(f, "it takes too many restructurings"),
            Self::NoProgress => write!(f, "no restructuring made progress"),
            Self::NotReproduced => write!(f, "the error did not show again once sites were marked"),
            Self::CalleeChanged(callee) => {
                write!(f, "the restructured code would call something else in the place of `{callee}`")
            }
            Self::RestructuringDidNotCompile => write!(f, "the restructured code did not compile"),
            Self::MarkersDidNotCompile(error) => write!(f, "the sites did not compile: {error}"),
            Self::PatchDidNotCompile(error) => write!(f, "the patch did not compile: {error}"),
            Self::InternalError => write!(f, "cufix met an internal error"),
            Self::AtomicOnLocal => write!(f, "another call updates a thread's own variable, which no atomic may"),
            Self::UnseenCaller(helper) => {
                write!(f, "a call of `{helper}` that was not analysed may update a thread's own variable")
            }
        }
    }
}

/// Why a barrier may be divergent although all threads reached it in every simulation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DivergenceRisk {
    NotShownUniform,
    OtherBuild(Location),
    UncompiledCall { helper: String, call: Location },
    CallersUnknown { helper: String, error: String },
}

impl Display for DivergenceRisk {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::NotShownUniform => write!(f, "neither dataflow nor Z3 shows that they always do"),
            Self::OtherBuild(code) => {
                write!(f, "code at {code} that this build leaves out may keep some threads from it")
            }
            Self::UncompiledCall { helper, call } => {
                write!(f, "only some threads may get to `{helper}` from {call}, which was not analysed")
            }
            Self::CallersUnknown { helper, error } => {
                write!(f, "the other callers of `{helper}` could not be looked for: {error}")
            }
        }
    }
}

/// How a patched kernel failed validation. Lines are those of the text as it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Regression {
    Error { kernel: String, line: u32 },
    CannotRun { kernel: String, why: Incomplete },
    ResultsChange { kernel: String, how: String },
    WarpDeadlock { line: u32 },
}

impl Display for Regression {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Error { kernel, line } => write!(f, "`{kernel}` would still have an error near line {line}"),
            Self::CannotRun { kernel, why } => write!(f, "`{kernel}` could not be run: {why}"),
            Self::ResultsChange { kernel, how } => write!(f, "the results of `{kernel}` would change: {how}"),
            Self::WarpDeadlock { line } => {
                write!(f, "the warp operation at line {line} would wait for lanes that wait at a barrier")
            }
        }
    }
}
