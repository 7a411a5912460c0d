//! What an instruction does. Each variant's comment lists its operands, and [`Op::effects`] its effects.

use crate::arithmetic::{BinOp, Pure};
use crate::pipeline::{Bulk, Cluster, Product, TensorMemory};
use crate::ty::Ty;
use crate::unmodelled::Unmodelled;

/// A gap in the source where a barrier could stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SiteId(pub u32);

/// A special register. Axes count from 0 for x.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    ThreadIdx(usize),
    BlockIdx(usize),
    BlockDim(usize),
    GridDim(usize),
    /// In blocks; 1 without clusters.
    ClusterDim(usize),
    DynamicSharedBytes,
    Clock,
}

/// The threads for which an atomic or a fence takes effect. PTX's `.sys` counts as `Device`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    Block,
    Cluster,
    Device,
}

/// An atomic's memory order. With neither flag it is relaxed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Order {
    pub acquire: bool,
    pub release: bool,
    /// The source names the order, as it does with `cuda::atomic` and does not with `atomicAdd`.
    pub is_explicit: bool,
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

/// Whether the threads that meet at a block barrier must all run the same instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alignment {
    /// They must: `__syncthreads()`, `bar.sync`.
    Aligned,
    /// They may come from different places, but all must come: `thread_block::sync`.
    Group,
    /// They may come from different places, or exit instead: `barrier.sync`.
    Unaligned,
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
    /// `mask, value, lane`, among the active lanes of an AMD GPU's wavefront. It waits for no other.
    WavefrontShuffle,
    /// `mask, predicate`, among the same lanes.
    WavefrontBallot,
}

/// An operation on an `mbarrier`, whose address is the first operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// `address, count`
    Init,
    /// `address, count`; gives the phase's number, with the arrivals that were pending above bit 32.
    Arrive,
    /// As `Arrive`, and later phases expect that many fewer.
    ArriveAndDrop,
    /// `address`: the phase also waits for the thread's asynchronous copies.
    AwaitCopies,
    /// `address, phase`
    Test,
    /// `address, parity`
    TestParity,
    /// `address, bytes`: `expect_tx`.
    ExpectBytes,
    /// `address, bytes`: `complete_tx`.
    CompleteBytes,
    /// `address`
    Invalidate,
}

/// Which threads are sure to get the same result from one execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Varies {
    /// Those whose operands are the same.
    WithOperands,
    /// All the threads of a launch.
    ByLaunch,
    ByBlock,
    ByThread,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Op {
    Pure(Pure),
    Special(Special),
    Param(usize),
    /// The value of an uninitialised variable.
    Undefined(Ty),
    /// `a likely value`: one that the hardware or the driver chooses, such as `%smid`.
    Unspecified(Varies),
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
    /// `to, from, bytes, bytes read`: completes at any time up to the thread's wait.
    AsyncCopy,
    AsyncCommit,
    /// `groups that may stay in flight`
    AsyncWait,
    Bulk(Bulk),
    Product(Product),
    TensorMemory(TensorMemory),
    /// `ticket`: touches registers that the asynchronous operation with this ticket writes. A ticket of 0 names none.
    UseResult,
    /// `fence.proxy.async`
    ProxyFence,
    Cluster(Cluster),
    /// `bytes`
    Malloc,
    /// `address`
    Free,
    /// `[address of the arguments]`, if the format may print strings.
    Print {
        strings: bool,
    },
    /// The effect of a fetch. Its value is opaque.
    Texture,
    Surface {
        writes: bool,
    },
    /// `grid (3), block (3), shared bytes, stream, the child's parameters`: starts one of [`crate::Kernel::children`].
    /// With no child and no operands, any other work that the device puts into a stream or waits for there.
    Launch(Option<usize>),
    /// Waits for the grids that this one depends on.
    AwaitGrids,
    /// Does nothing to memory, but it matters how far the other threads have come.
    Progress,
    /// `[predicate]`
    Barrier(BarrierKind, Alignment),
    /// `id, thread count`; a count of 0 means the whole block.
    NamedBarrier {
        waits: bool,
    },
    PhaseBarrier(Phase),
    GridSync,
    /// `mask`. On an AMD GPU a mask of 0 stands for the active lanes of the wavefront.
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
    /// `address of a local object`: its address in the innermost recursive call.
    FrameAddress,
    /// A call of code that is not in sight and is handed no pointer; gives 0. The simulator goes on past it.
    External(Unmodelled),
    /// Has no model. Reaching it makes the kernel incomplete for this reason.
    Unsupported(Unmodelled),
}
