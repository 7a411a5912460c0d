//! The operations of Hopper's and Blackwell's pipelines. Each variant's comment lists its operands.
//!
//! A shared address may be one that [`Cluster::Map`] gave. A *mask* names the ranks that a multicast goes to, and is 0
//! without one. A *descriptor* is the hardware's own 64 bits. With `pair`, an operation has `.cta_group::2`.

/// Which elements of a tensor a copy moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BoxMode {
    Tile,
    /// `gather4` and `scatter4`: the coordinates are a column and four rows.
    FourRows,
    Im2col,
}

/// Copies that go on after their thread has moved past them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bulk {
    /// `to, from, bytes, mbarrier, mask`. With an `mbarrier` of 0 it joins the thread's next bulk group.
    Copy {
        reduces: bool,
    },
    /// `to, tensor map, mbarrier, mask, coordinates`
    TensorLoad {
        mode: BoxMode,
        pair: bool,
    },
    /// `from, tensor map, coordinates`; joins the thread's next bulk group.
    TensorStore {
        mode: BoxMode,
        reduces: bool,
    },
    /// `to, value, mbarrier, mask`: one element of `st.async` or `red.async`, or of the answer to `try_cancel`.
    Element {
        bytes: u32,
        reduces: bool,
    },
    Commit,
    /// `groups that may stay in flight`
    Wait {
        only_reads: bool,
    },
}

/// A matrix in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Matrix {
    /// M or N.
    pub rows: u32,
    /// K, in stored elements: half of it for a sparse matrix.
    pub depth: u32,
    pub element_bits: u32,
    /// It is M-major or N-major.
    pub is_transposed: bool,
}

/// `wgmma`. The value of an accumulator is opaque, and the front end works it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Product {
    /// `A's descriptor, B's descriptor`; gives a ticket above 0. With A in registers, its descriptor is 0.
    Start {
        a: Option<Matrix>,
        b: Matrix,
    },
    Commit,
    /// `groups that may stay in flight`
    Wait,
}

/// The `.kind` of a `tcgen05.mma`, as far as it decides the operands' size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elements {
    Tf32,
    F16,
    /// `i8`, `f8f6f4` and `mxf8f6f4`, whose elements each take a byte.
    Bytes,
    /// `mxf4` and `mxf4nvf4`.
    Nibbles,
}

/// `tcgen05`. An address in tensor memory is the hardware's: the lane above bit 16, and the column below.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TensorMemory {
    /// `shared address for the result, columns`
    Allocate,
    /// `address, columns`
    Free,
    /// `D's address, A's descriptor or address, B's descriptor, instruction descriptor[, addresses of the scales]`
    Multiply {
        elements: Elements,
        a_is_shared: bool,
        /// It has `.ws`.
        is_stationary: bool,
        pair: bool,
    },
    /// `address, descriptor`: `tcgen05.cp` of `rows` rows of `bits` each.
    Copy {
        rows: u32,
        bits: u32,
        pair: bool,
    },
    /// `address`
    Shift {
        pair: bool,
    },
    /// `mbarrier, mask`
    Commit,
    /// `address`; gives a ticket above 0. The warp reads this many lanes and columns.
    Load {
        lanes: u32,
        columns: u32,
    },
    /// `address`
    Store {
        lanes: u32,
        columns: u32,
    },
    WaitForLoads,
    WaitForStores,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cluster {
    Arrive {
        is_relaxed: bool,
    },
    Wait,
    /// `shared address, rank`: `mapa`, for 32 or 64 bits.
    Map,
    /// `shared address`: `getctarank`.
    Rank,
    /// `value`: clears bit 24, which takes a shared address to the even block of its pair.
    PairLeader,
}
