//! Why a claim is neither proved nor refuted.

use cufix_ir::{Assumption, Unmodelled};
use thiserror::Error;

use crate::exec::{Obstacle, Opaque};
use crate::logic::solver::audit::Disputed;
use crate::race::{self, Hazard};

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum Reason {
    #[error("{0} (line {1})")]
    AtLine(Box<Reason>, u32),
    #[error("an invariant cannot be used: {0}")]
    UnusableInvariant(Box<Reason>),
    #[error("it may race or go out of bounds: {0}")]
    MayBeUnsafe(Box<Reason>),
    #[error("another condition fails first")]
    AnotherFails,
    #[error("no input was found that meets its `requires`")]
    NoInput,
    #[error(transparent)]
    Disputed(#[from] Disputed),

    // Values and code with no model.
    #[error(transparent)]
    Obstacle(#[from] Obstacle),
    #[error("it depends on {0}")]
    OpaqueCondition(Opaque),
    #[error("an address depends on {0}")]
    OpaqueAddress(Opaque),
    #[error("a result depends on {0}")]
    OpaqueResult(Opaque),
    #[error("it calls `{0}`, which has no definition here")]
    UndefinedCall(String),
    #[error("there is no model of {0}")]
    Unmodelled(Unmodelled),
    #[error("there is no model of recursion")]
    Recursion,
    #[error("there is no model of `malloc` or `free`")]
    Heap,
    #[error("there is no model of printing a string")]
    PrintedString,
    #[error("there is no model of textures or surfaces")]
    Texture,
    #[error("there is no model of other grids")]
    OtherGrids,
    #[error("there is no model of `cp.async`")]
    AsyncCopy,
    #[error("there is no model of this way to synchronize")]
    Synchronization,
    #[error("there is no model of testing for local or constant memory")]
    SpaceTest,

    // Memory.
    #[error("a null pointer is used")]
    NullPointer,
    #[error("an access may not be aligned")]
    Misaligned,
    #[error("an array is accessed in pieces of different sizes")]
    MixedWidths,
    #[error("the length of a copy is unknown, great, or no whole number of elements")]
    CopyLength,
    #[error("it reads memory that the kernel writes, and not through `old`")]
    ReadsWrittenMemory,
    #[error("only buffers are compared, and a kernel writes a global variable")]
    WritesVariable,

    // Budgets.
    #[error("the budget for symbolic execution ran out; a smaller launch may fit")]
    ExecutionBudget,
    #[error("the solver's budget ran out")]
    SolverBudget,
    #[error("too many pairs of accesses may race, depending on the data")]
    TooManyConflicts,
    #[error("its atomics have more orders than the {0} that were explored")]
    TooManySchedules(u64),

    // The proof for one launch.
    #[error("the dimensions of its launch are not known")]
    UnknownDimensions,
    #[error("whether a thread gets to a barrier or a shuffle depends on the data")]
    DataDependentBarrier,
    #[error("the threads that should meet at line {0} wait in different places")]
    DivergentBarrier(u32),
    #[error("the mask of a warp's exchange is not known")]
    UnknownMask,
    #[error("the exchanges and barriers of a wavefront are not followed")]
    Wavefront,
    #[error("the number of iterations of the loop at line {0} is not known")]
    UnboundedLoop(u32),
    #[error("a schedule did not repeat")]
    ScheduleChanged,
    #[error("no barrier orders two accesses, though the simulator shows no error")]
    UnconfirmedRace,
    #[error("it fails in an order that the simulator does not run, or by less than a float can show")]
    UnconfirmedFailure,
    #[error("the solver has inputs on which it may fail, but the simulator does not confirm them")]
    UnconfirmedInputs,

    // The proof for every size.
    #[error("it does not follow from the `requires` and the invariants")]
    DoesNotFollow,
    #[error("a loop never ends")]
    EndlessLoop,
    #[error("an index or a branch may depend on arithmetic that overflows; bound the sizes with `requires`")]
    MayOverflow,
    #[error("it is not proved free of races: {0}")]
    MayRace(Hazard),
    #[error("it is not proved free of races: {0}")]
    RacesUnknown(race::Reason),
    #[error("it is proved free of races only if {0}; say so with `requires`")]
    RaceAssumption(Assumption),
}

impl Reason {
    pub(super) fn at_line(self, line: u32) -> Reason {
        Reason::AtLine(Box::new(self), line)
    }
}
