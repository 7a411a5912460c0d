//! Why an obligation is neither proved nor refuted.

use std::fmt;

use cufix_ir::{Location, Violation};
use cufix_prove::verify::{self, protocols};

#[derive(Clone)]
pub enum Reason {
    /// The prover gave up, for a reason of its own.
    Prover(verify::Reason),
    /// The solver could not prove the invariant at this line.
    UnprovedInvariant(u32),
    UnprovedAssertion(u32),
    UnprovedBounds,
    NoLaunch,
    NoInput,
    KernelHasError,
    OtherConditionFails,
    InvariantWithoutLoop,
    /// A path through the kernel breaks the protocol, as the prover describes, and no simulation takes that path.
    UnconfirmedProtocolViolation(protocols::Unproved),
    FailsInHypotheticalLaunch,
    DoesNotTerminate,
    /// The first reason, in a launch with more threads than this limit of the bounded check.
    TooManyThreads(Box<Reason>, u64),
    /// The first reason, although the obligation held in this many small launches.
    HoldsInSamples(Box<Reason>, usize),

    // The rest are the reasons for withdrawing a proof.
    PreconditionViolated(Violation),
    LaunchExcluded(Option<Location>),
    MayAliasVariable {
        pointer: String,
        variable: String,
    },
    /// The loop at this line.
    LoopNeverRuns(u32),
    NoStoreRuns,
    EmptyRange,
    NoCaseLeft,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNPROVED: &str = "the solver could not prove";
        const EXCLUDED: &str = "cannot meet the `requires`, or is not a legal one";
        match self {
            Reason::Prover(reason) => reason.fmt(f),
            Reason::UnprovedInvariant(line) => write!(f, "{UNPROVED} the invariant at line {line}"),
            Reason::UnprovedAssertion(line) => write!(f, "{UNPROVED} the assertion at line {line}"),
            Reason::UnprovedBounds => write!(f, "{UNPROVED} that every access stays within its array"),
            Reason::NoLaunch => f.write_str("no launch was found that meets its `requires`"),
            Reason::NoInput => verify::Reason::NoInput.fmt(f),
            Reason::KernelHasError => f.write_str("the kernel has an error"),
            Reason::OtherConditionFails => verify::Reason::AnotherFails.fmt(f),
            Reason::InvariantWithoutLoop => {
                f.write_str("an invariant is not checked in a loop that never repeats, or in a range-based `for`")
            }
            Reason::UnconfirmedProtocolViolation(path) => write!(f, "{path}, but no simulated launch shows it"),
            Reason::FailsInHypotheticalLaunch => {
                f.write_str("it fails in a launch that code which was not followed could make")
            }
            Reason::DoesNotTerminate => f.write_str("a small launch does not end in the simulator"),
            Reason::TooManyThreads(first, limit) => {
                write!(f, "{first}; the launch has more than the {limit} threads that can be run one by one")
            }
            Reason::HoldsInSamples(first, count) => {
                let launches = if *count == 1 { "small launch".to_owned() } else { format!("{count} small launches") };
                write!(f, "{first}; it holds in the {launches} that ran, and --grid, --block and --arg choose another")
            }
            Reason::PreconditionViolated(violation) => violation.fmt(f),
            Reason::LaunchExcluded(Some(location)) => write!(f, "the launch at {location} {EXCLUDED}"),
            Reason::LaunchExcluded(None) => write!(f, "a launch {EXCLUDED}"),
            Reason::MayAliasVariable { pointer, variable } => {
                write!(f, "the host may point `{pointer}` at the variable `{variable}`")
            }
            Reason::LoopNeverRuns(line) => {
                write!(f, "under the `requires`, the loop at line {line} is never seen to run")
            }
            Reason::NoStoreRuns => f.write_str("under the `requires`, the kernel is never seen to store a result"),
            Reason::EmptyRange => f.write_str("the range of its `forall` is empty in every launch that is allowed"),
            Reason::NoCaseLeft => f.write_str("the `requires` leave no case that it speaks of"),
        }
    }
}
