//! Why a barrier is idle, and what its removal rests on.

use std::fmt::{self, Display, Formatter};

use cufix_ir::{Dim3, Location};
use cufix_prove::{Hazard, Reason};

/// The message of a redundant barrier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Idleness {
    /// It is proved idle and removed. Only `--unsafe-fixes` removes one under an assumption.
    Proved {
        cause: IdleCause,
        assumption: Option<RemovalAssumption>,
        /// The most times that one simulated block ran it.
        executions: u64,
    },
    /// It is proved idle under an assumption, and so it stays.
    Conditional(IdleCause),
    /// No simulated launch needs it, and the prover could not show that none does.
    InSimulation,
    /// It is proved idle in one case, and stays for the others.
    OnlyIn(IdleCase),
    /// It is proved to order only lanes of one warp, for the blocks in sight. `--unsafe-fixes` weakens it.
    WithinWarps(Option<RemovalAssumption>),
}

/// Some of the launches that run a barrier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IdleCase {
    /// The kernel's name with its template arguments.
    Instantiation(String),
    Block(Dim3),
}

impl Display for Idleness {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Proved { cause, assumption, executions } => {
                cause.fmt(f)?;
                assumption.iter().try_for_each(|assumption| write!(f, ", if {assumption}"))?;
                match executions {
                    0 => Ok(()),
                    1 => write!(f, "; a block saves 1 execution"),
                    count => write!(f, "; a block saves {count} executions on the launches tried"),
                }
            }
            Self::Conditional(cause) => write!(f, "this barrier may be idle: {cause}"),
            Self::InSimulation => write!(f, "no simulated launch needs this barrier, but that is not proved"),
            Self::OnlyIn(IdleCase::Instantiation(kernel)) => {
                write!(f, "this barrier is idle in `{kernel}`, but not proved so for all template arguments")
            }
            Self::OnlyIn(IdleCase::Block(block)) => {
                write!(
                    f,
                    "this barrier is idle for a block of {block}, but not proved so for all the kernel's launches"
                )
            }
            Self::WithinWarps(assumption) => {
                write!(
                    f,
                    "this barrier orders only lanes of one warp, for the blocks that the kernel is launched with"
                )?;
                assumption.iter().try_for_each(|assumption| write!(f, ", if {assumption}"))
            }
        }
    }
}

/// Why a barrier orders nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdleCause {
    NoLaterAccess,
    NoConflict,
}

impl Display for IdleCause {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::NoLaterAccess => write!(f, "no shared or global access follows this barrier"),
            Self::NoConflict => write!(f, "no two threads touch the same bytes with only this barrier between them"),
        }
    }
}

/// What must hold for a removal to be right, and an edit elsewhere could break. Displays as a clause after "if".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RemovalAssumption {
    DistinctPointers,
    NoOtherLaunch,
    SameArguments,
    /// A kernel, or a file whose kernels could not be listed.
    UnanalysedCaller(String),
    Unparsed,
    HeaderFunction,
    ExportedFunction(String),
    InactiveText(Location),
    ActiveText(Location),
    MacroDefault(String, Location),
    /// A name that the command line, the compiler or a header's includer defines.
    OutsideDefinition(String),
    DiscardedArm(Location),
    TemplateArguments(String),
    SameWarpSize,
}

impl Display for RemovalAssumption {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::DistinctPointers => write!(f, "the kernel's pointers never overlap, as `__restrict__` would say"),
            Self::NoOtherLaunch => write!(
                f,
                "no other file or build launches the kernel with other blocks or buffers, as `static` or a \
                 `requires` would say"
            ),
            Self::SameArguments => {
                write!(f, "the kernel is never launched with other sizes or arguments, as a `requires` would say")
            }
            Self::UnanalysedCaller(name) => write!(f, "`{name}`, which was not analysed, does not need it"),
            Self::Unparsed => write!(f, "no other code runs it, since the text around it could not be parsed"),
            Self::HeaderFunction => write!(f, "no other caller of this header's function needs it"),
            Self::ExportedFunction(name) => write!(f, "no other file calls `{name}`; declare it `static` if none may"),
            Self::InactiveText(text) => write!(f, "no build needs it with the inactive text at {text}"),
            Self::ActiveText(directive) => write!(f, "no build needs it without the text of the `#if` at {directive}"),
            Self::MacroDefault(name, default) => {
                write!(f, "no build gives `{name}` another value than its default at {default}")
            }
            Self::OutsideDefinition(name) => write!(f, "no build defines `{name}` otherwise"),
            Self::SameWarpSize => write!(f, "no GPU with another warp size needs it"),
            Self::DiscardedArm(code) => write!(f, "no other arm of the `if constexpr` in the code at {code} needs it"),
            Self::TemplateArguments(kernel) => write!(f, "no other template arguments of `{kernel}` need it"),
        }
    }
}

/// Why a barrier stays, whether or not a race is seen without it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kept {
    Marked,
    NotPlain,
    HasError,
    Incomplete,
    UndefinedCall(String),
    BrokenPrecondition,
    NotAStatement,
    NotRuledOut(Hazard),
    NotProved(Reason),
}

impl Display for Kept {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Marked => write!(f, "a `cufix:` comment keeps it"),
            Self::NotPlain => write!(f, "it computes a value, or is no barrier of a whole block"),
            Self::HasError => write!(f, "the kernel has an error, which has to be fixed first"),
            Self::Incomplete => write!(f, "the kernel could not be analysed to its end"),
            Self::UndefinedCall(function) => write!(f, "the kernel calls `{function}`, which has no definition here"),
            Self::BrokenPrecondition => write!(f, "a launch in the host code breaks one of the kernel's conditions"),
            Self::NotAStatement => write!(f, "it is not a statement of its own"),
            Self::NotRuledOut(hazard) => write!(f, "the prover cannot rule out that {hazard} without it"),
            Self::NotProved(reason) => reason.fmt(f),
        }
    }
}
