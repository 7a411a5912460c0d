//! Why a kernel has no sequential program.

use thiserror::Error;

#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unsupported {
    #[error("it is too large")]
    TooLarge,
    #[error("it calls `{0}`, which has no definition here")]
    UndefinedCall(String),
    #[error("line {0} does more than arithmetic, plain loads and stores, commuting atomics and block barriers")]
    Instruction(u32),
    #[error("the result of the atomics at line {0} may depend on their order")]
    OrderedAtomics(u32),
    #[error("`__ldg` reads `{0}`, which the kernel writes")]
    StaleLoad(String),
    #[error("a jump enters the middle of a loop")]
    IrreducibleLoop,
    #[error("whether a thread comes to a barrier depends on values of its own")]
    ThreadDependentBarrier,
    #[error("a pointer is stored, loaded, tested, made of an integer, or may point into several arrays")]
    Pointer,
    #[error("`{0}` is accessed in several types, or at an offset that is no whole element")]
    MixedTypes(String),
    #[error("it uses an infinity, a NaN, a float's bits or remainder, the clock, or an operation with no model")]
    Value,
}
