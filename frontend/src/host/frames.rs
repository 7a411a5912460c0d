//! The calls that a slice has entered.

use crate::llvm::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FrameId(pub usize);

/// One call of a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Frame {
    pub function: Value,
    /// `None` for the outermost call that is followed.
    pub caller: Option<At>,
}

/// A value or an instruction, in one call of its function.
pub type At = (FrameId, Value);
