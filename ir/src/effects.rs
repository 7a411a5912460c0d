//! The table of effects: what each operation reads, writes, orders and makes visible.
//!
//! The simulator, the prover and the remover all read this table, and the front end lowers every intrinsic, PTX
//! instruction and outside call to its operations. Whatever the front end does not know becomes [`Op::External`] or
//! [`Op::Unsupported`], which may do anything.

use crate::op::{Op, Scope, Special, Strength, Varies};
use crate::pipeline::{Bulk, Cluster, Product, TensorMemory};

/// The memory that an operation may read, or may write. The numbers are indices of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Footprint {
    Nothing,
    Bytes {
        address: usize,
        length: Length,
    },
    /// The whole heap allocation that the operand points to.
    Allocation(usize),
    /// Any part of whatever the pointers that are stored at this address lead to.
    Pointees(usize),
    /// A texture may be bound to any global memory, or to a surface's array.
    Textures,
    /// Two handles may name one array.
    Surfaces,
    /// Any global memory, textures and surfaces included.
    Global,
    Anything,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Fixed(u32),
    Operand(usize),
}

/// Whose accesses an operation puts in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Orders {
    Nothing,
    /// The lanes that its first operand names.
    Lanes,
    Block,
    Grid,
    /// Those that arrive at a named barrier or an `mbarrier`, ahead of those that wait for it.
    Arrivals,
    /// The thread's earlier accesses, ahead of its later stores.
    Fence(Scope),
    /// The thread's own asynchronous copies.
    Copies,
    /// Bulk copies and matrix products, or the blocks of a cluster.
    Pipeline,
    Anything,
}

/// What can be told of an operation, other than through the memory that it touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visible {
    Nothing,
    /// Text comes out in the order of the calls.
    Output,
    /// What one thread frees, another can allocate.
    Heap,
    /// It depends on how far the block's other threads have come, or tells of that: a clock read, a profiler event.
    Progress,
    /// It waits for work outside the grid, which the block's other threads may rely on.
    OutsideWork,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub reads: Footprint,
    pub writes: Footprint,
    pub strength: Strength,
    /// Its accesses go on after the thread has moved past it, and no barrier waits for them.
    pub is_asynchronous: bool,
    pub orders: Orders,
    /// A thread may have to wait for others at it.
    pub waits: bool,
    pub visible: Visible,
    pub result: Varies,
    /// It marks or changes the flow of control.
    pub is_control: bool,
}

impl Effects {
    const NONE: Effects = Effects {
        reads: Footprint::Nothing,
        writes: Footprint::Nothing,
        strength: Strength::Plain,
        is_asynchronous: false,
        orders: Orders::Nothing,
        waits: false,
        visible: Visible::Nothing,
        result: Varies::ByThread,
        is_control: false,
    };

    /// Each footprint, and whether it is written. One that is both read and written counts as written.
    pub fn footprints(self) -> impl Iterator<Item = (Footprint, bool)> {
        let read = (self.reads != self.writes).then_some((self.reads, false));
        read.into_iter().chain([(self.writes, true)]).filter(|(footprint, _)| *footprint != Footprint::Nothing)
    }
}

impl Footprint {
    /// The operand that holds the address, where the very bytes are known.
    pub fn address(self) -> Option<usize> {
        if let Footprint::Bytes { address, .. } = self { Some(address) } else { None }
    }
}

impl Op {
    #[inline]
    #[deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]
    pub fn effects(&self) -> Effects {
        use Footprint::{Allocation, Anything, Bytes, Global, Pointees, Surfaces, Textures};
        const NONE: Effects = Effects::NONE;
        let scalar = |bytes| Bytes { address: 0, length: Length::Fixed(bytes) };
        let range = |address| Bytes { address, length: Length::Operand(2) };
        let pipeline = Effects { orders: Orders::Pipeline, ..NONE };
        let in_flight = |reads, writes| Effects { reads, writes, is_asynchronous: true, ..pipeline };
        match *self {
            Op::Pure(_) => Effects { result: Varies::WithOperands, ..NONE },
            Op::Param(_)
            | Op::Special(
                Special::BlockDim(_) | Special::GridDim(_) | Special::ClusterDim(_) | Special::DynamicSharedBytes,
            ) => Effects { result: Varies::ByLaunch, ..NONE },
            Op::Special(Special::BlockIdx(_)) => Effects { result: Varies::ByBlock, ..NONE },
            Op::Special(Special::ThreadIdx(_)) | Op::Undefined(_) | Op::FrameAddress => NONE,
            Op::Special(Special::Clock) | Op::Progress => Effects { visible: Visible::Progress, ..NONE },
            Op::Unspecified(result) => Effects { result, ..NONE },
            Op::Load(ty, strength) => {
                let result = if strength == Strength::Plain { Varies::WithOperands } else { Varies::ByThread };
                Effects { reads: scalar(ty.bytes()), strength, result, ..NONE }
            }
            Op::Store(ty, strength) => Effects { writes: scalar(ty.bytes()), strength, ..NONE },
            Op::Atomic(_, ty, scope, order) => {
                let (bytes, strength) = (scalar(ty.bytes()), Strength::Atomic(scope, order));
                Effects { reads: bytes, writes: bytes, strength, ..NONE }
            }
            Op::Copy(_) => Effects { reads: range(1), writes: range(0), ..NONE },
            Op::Set => Effects { writes: range(0), ..NONE },
            Op::AsyncCopy => Effects { reads: range(1), writes: range(0), is_asynchronous: true, ..NONE },
            Op::AsyncCommit | Op::AsyncWait => Effects { orders: Orders::Copies, ..NONE },
            Op::Bulk(Bulk::Copy { .. }) => in_flight(range(1), range(0)),
            Op::Bulk(Bulk::Element { bytes, .. }) => in_flight(Footprint::Nothing, scalar(bytes)),
            // A tensor map or a descriptor says where these go.
            Op::Bulk(Bulk::TensorLoad { .. } | Bulk::TensorStore { .. }) => in_flight(Anything, Anything),
            Op::Product(Product::Start { .. }) => Effects { waits: true, ..in_flight(Anything, Footprint::Nothing) },
            Op::TensorMemory(
                TensorMemory::Multiply { .. } | TensorMemory::Copy { .. } | TensorMemory::Shift { .. },
            ) => in_flight(Anything, Footprint::Nothing),
            Op::TensorMemory(TensorMemory::Load { .. } | TensorMemory::Store { .. }) => {
                Effects { waits: true, is_asynchronous: true, ..pipeline }
            }
            Op::TensorMemory(TensorMemory::Allocate) => Effects { writes: scalar(4), waits: true, ..pipeline },
            Op::Cluster(Cluster::Wait)
            | Op::Product(Product::Commit | Product::Wait)
            | Op::TensorMemory(TensorMemory::Free | TensorMemory::WaitForLoads | TensorMemory::WaitForStores) => {
                Effects { waits: true, ..pipeline }
            }
            Op::Cluster(Cluster::Map | Cluster::Rank | Cluster::PairLeader) => {
                Effects { result: Varies::WithOperands, ..pipeline }
            }
            Op::Bulk(Bulk::Commit | Bulk::Wait { .. })
            | Op::TensorMemory(TensorMemory::Commit)
            | Op::Cluster(Cluster::Arrive { .. })
            | Op::UseResult
            | Op::ProxyFence => pipeline,
            Op::Malloc => Effects { visible: Visible::Heap, ..NONE },
            Op::Free => Effects { writes: Allocation(0), visible: Visible::Heap, ..NONE },
            Op::Print { strings: true } => Effects { reads: Pointees(0), visible: Visible::Output, ..NONE },
            Op::Print { strings: false } => Effects { visible: Visible::Output, ..NONE },
            Op::Texture => Effects { reads: Textures, ..NONE },
            Op::Surface { writes: true } => Effects { writes: Surfaces, ..NONE },
            Op::Surface { writes: false } => Effects { reads: Surfaces, ..NONE },
            Op::Launch(_) => {
                Effects { reads: Global, writes: Global, is_asynchronous: true, visible: Visible::Output, ..NONE }
            }
            Op::AwaitGrids => Effects { visible: Visible::OutsideWork, ..NONE },
            Op::Barrier(..) => Effects { orders: Orders::Block, waits: true, result: Varies::ByBlock, ..NONE },
            Op::NamedBarrier { .. } => Effects { orders: Orders::Arrivals, waits: true, ..NONE },
            Op::PhaseBarrier(_) => Effects { orders: Orders::Arrivals, ..NONE },
            Op::GridSync => Effects { orders: Orders::Grid, waits: true, ..NONE },
            Op::WarpSync => Effects { orders: Orders::Lanes, waits: true, ..NONE },
            Op::Collective(_) => Effects { waits: true, ..NONE },
            Op::Fence(scope) => Effects { orders: Orders::Fence(scope), ..NONE },
            Op::Site(_) | Op::Returning | Op::Assume | Op::PushFrame(_) | Op::PopFrame(_) => {
                Effects { is_control: true, ..NONE }
            }
            Op::External(_) | Op::Unsupported(_) => {
                Effects { reads: Anything, writes: Anything, orders: Orders::Anything, is_control: true, ..NONE }
            }
        }
    }

    /// The operand that holds the address read, where the very bytes are known.
    #[inline]
    pub fn reads(&self) -> Option<usize> {
        self.effects().reads.address()
    }

    /// The operand that holds the address written, where the very bytes are known.
    #[inline]
    pub fn writes(&self) -> Option<usize> {
        self.effects().writes.address()
    }

    #[inline]
    pub fn strength(&self) -> Strength {
        self.effects().strength
    }

    /// Whether the instruction can go when nothing uses its result.
    pub fn is_removable(&self) -> bool {
        Effects { result: Varies::ByThread, ..self.effects() } == Effects::NONE
    }
}
