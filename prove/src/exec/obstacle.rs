//! What has no term, and what stops a symbolic run.

use serde::{Deserialize, Serialize};
use thiserror::Error;

/// Why a value has no term. It spoils only what is computed from it.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq, Serialize, Deserialize)]
pub enum Opaque {
    #[error("a value whose bits are used as another type")]
    Punned,
    #[error("a variable that has no value yet")]
    Unset,
    #[error("the result of a function that has no model")]
    FunctionResult,
    #[error("a value that the hardware chooses")]
    Unspecified,
    #[error("the clock")]
    Clock,
    #[error("the size of dynamic shared memory")]
    SharedSize,
    #[error("a thread's index")]
    ThreadIndex,
    #[error("a thread's own variable")]
    ThreadVariable,
    #[error("a division by zero")]
    DivisionByZero,
    #[error("a shift by an amount that is unknown or too great")]
    WideShift,
    #[error("an infinity or a NaN, which is no real number")]
    NotFinite,
    #[error("a remainder of floats")]
    FloatRemainder,
    #[error("a pointer that comes from memory or from a number")]
    PointerFromData,
    #[error("an address that points into no array")]
    WildAddress,
    #[error("an address that is used as a number")]
    AddressAsNumber,
    #[error("a pointer into one of several arrays")]
    SeveralArrays,
    #[error("a comparison of pointers into two arrays")]
    PointerComparison,
    #[error("an unknown entry of a big table")]
    BigTable,
    #[error("unwritten memory")]
    UnwrittenMemory,
    #[error("an element outside its array")]
    OutOfBounds,
    #[error("atomics")]
    AtomicWrite,
    #[error("the old value of an atomic")]
    AtomicResult,
    #[error("an atomic on a pair of halves")]
    PairedAtomic,
    #[error("an exchange between lanes that the data choose")]
    DataDependentShuffle,
}

pub type Modelled<T> = Result<T, Opaque>;

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    #[error("a jump leads into the middle of a loop")]
    IrreducibleLoop,
    #[error("the branch at line {line} depends on {value}")]
    OpaqueBranch { line: u32, value: Opaque },
    #[error("its launch depends on {0}")]
    OpaqueLaunch(Opaque),
}
