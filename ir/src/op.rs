//! What an instruction does. Each variant's comment lists its operands.

use crate::{BinOp, Pure, Ty};

/// A gap in the source where a barrier could stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SiteId(pub u32);

/// Axes count from 0 for x.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    ThreadIdx(usize),
    BlockIdx(usize),
    BlockDim(usize),
    GridDim(usize),
    DynamicSharedBytes,
    Clock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    Block,
    Device,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Order {
    pub acquire: bool,
    pub release: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strength {
    Plain,
    Volatile,
    Atomic(Scope, Order),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Apply(BinOp),
    /// Adds two 16-bit floats that are packed in one word.
    AddPair(Ty),
    Exchange,
    CompareSwap,
    Increment,
    Decrement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BarrierKind {
    Plain,
    Count,
    All,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}

/// An exchange of values between the lanes that the first operand names. It orders no memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// `mask, value, lane, clamp`, as in PTX.
    Shuffle(Shuffle),
    /// `mask, predicate`
    Ballot,
    /// `mask, value`: the lanes that hold the same value.
    Match,
    /// `mask, value`
    Reduce(BinOp),
}

/// An operation on an `mbarrier`, whose address is the first operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// `address, count`
    Init,
    /// `address, count`; gives the phase's number.
    Arrive,
    /// As `Arrive`, and later phases expect that many fewer.
    ArriveAndDrop,
    /// `address`: the phase also waits for the thread's asynchronous copies.
    AwaitCopies,
    /// `address, phase`
    Test,
    /// `address, parity`
    TestParity,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Op {
    Pure(Pure),
    Special(Special),
    Param(usize),
    /// The value of an uninitialised variable.
    Undefined(Ty),
    /// `address`
    Load(Ty, Strength),
    /// `address, value`
    Store(Ty, Strength),
    /// `address, value[, new value]`; gives the old value.
    Atomic(AtomicOp, Ty, Scope, Order),
    /// `to, from, bytes`. The type is a guess at the elements, for filling untouched memory.
    Copy(Ty),
    /// `to, byte, bytes`
    Set,
    /// `to, from, bytes, bytes read`: lands any time up to the thread's wait.
    AsyncCopy,
    AsyncCommit,
    /// `groups that may stay in flight`
    AsyncWait,
    /// `bytes`
    Malloc,
    /// `[predicate]`
    Barrier(BarrierKind),
    /// `id, thread count`; a count of 0 means the whole block.
    NamedBarrier {
        waits: bool,
    },
    PhaseBarrier(Phase),
    GridSync,
    /// `mask`
    WarpSync,
    Collective(Collective),
    Fence(Scope),
    Site(SiteId),
    /// A `return` statement leaves the function that the span is in.
    Returning,
    /// `condition`
    Assume,
    /// Saves a range of registers before a recursive call.
    PushFrame(std::ops::Range<u32>),
    PopFrame(std::ops::Range<u32>),
    /// `address of a local object`: its place in the innermost recursive call.
    FrameAddress,
    /// Has no model. Reaching it makes the kernel incomplete for this reason.
    Unsupported(String),
}

impl Op {
    /// The operand that holds the address read, if any.
    pub fn reads(&self) -> Option<usize> {
        match self {
            Op::Load(..) | Op::Atomic(..) => Some(0),
            Op::Copy(_) | Op::AsyncCopy => Some(1),
            _ => None,
        }
    }

    /// The operand that holds the address written, if any.
    pub fn writes(&self) -> Option<usize> {
        matches!(self, Op::Store(..) | Op::Atomic(..) | Op::Copy(_) | Op::Set | Op::AsyncCopy).then_some(0)
    }

    pub fn strength(&self) -> Strength {
        match *self {
            Op::Load(_, strength) | Op::Store(_, strength) => strength,
            Op::Atomic(_, _, scope, order) => Strength::Atomic(scope, order),
            _ => Strength::Plain,
        }
    }

    /// Whether the instruction can go when nothing uses its result.
    pub fn is_removable(&self) -> bool {
        matches!(self, Op::Pure(_) | Op::Special(_) | Op::Param(_) | Op::Undefined(_) | Op::FrameAddress)
    }
}
