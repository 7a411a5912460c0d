//! What would help a pipeline that the patch leaves alone.

use std::fmt::{self, Display, Formatter};

use cufix_ir::Location;

/// Each location is in the kernel itself: a call, and not the wrapper that it leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PipelineAdvice {
    /// With the wait that the barrier has, if any.
    WaitForPhase {
        phase: u64,
        wait: Option<Location>,
    },
    /// The consumer has told the producer of its access on no barrier since.
    ReleaseAfterUse,
    WaitForRelease {
        phase: u64,
    },
    /// `later` is how many groups may stay in flight; `None` if the operation is in no group yet.
    WaitForStores {
        later: Option<u32>,
    },
    WaitForProducts {
        later: Option<u32>,
    },
    CommitProducts,
    WaitForTensorLoads,
    WaitForTensorStores,
    ProxyFence,
    ClusterBarrierAtEnd,
    ClusterBarrierAtStart,
    ClusterBarrier,
    NamedBarrier,
    Count {
        count: u64,
        init: Option<Location>,
    },
    Bytes {
        bytes: u64,
        expect: Option<Location>,
    },
    Parity {
        parity: u64,
        iteration: u32,
        wait: Location,
    },
    MissingArrival,
    MissingThreads,
    FreeColumns,
}

impl Display for PipelineAdvice {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let at = |place: &Option<Location>| place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
        let group = |f: &mut Formatter, prefix: &str, wait: &str, later: &Option<u32>| {
            match later {
                Some(later) => write!(f, "wait for its group first, with {prefix}.{wait} {later}")?,
                None => write!(f, "commit it with {prefix}.commit_group, and wait with {prefix}.{wait} 0")?,
            }
            write!(f, ". A barrier alone does not wait for it, and other threads need one behind that wait")
        };
        match self {
            Self::WaitForPhase { phase, wait } => {
                write!(f, "wait for phase {phase} of its mbarrier first, with parity {}", phase % 2)?;
                wait.iter().try_for_each(|wait| write!(f, "; check the place, stage and parity of the wait at {wait}"))
            }
            Self::ReleaseAfterUse => write!(
                f,
                "the consumer must arrive on the stage's mbarrier after its last access to the stage, and the producer \
                 must wait for that arrival"
            ),
            Self::WaitForRelease { phase } => write!(
                f,
                "wait for the arrival that follows the first access, which belongs to phase {phase} of its mbarrier \
                 and so needs parity {}; if that arrival is for another stage, move this stage's behind the access",
                phase % 2
            ),
            Self::WaitForStores { later } => group(f, "cp.async.bulk", "wait_group", later),
            Self::WaitForProducts { later } => group(f, "wgmma", "wait_group", later),
            Self::CommitProducts => write!(f, "have tcgen05.commit arrive on an mbarrier, and wait for that first"),
            Self::WaitForTensorLoads => write!(f, "wait for the load first, with tcgen05.wait::ld"),
            Self::WaitForTensorStores => write!(f, "wait for the store first, with tcgen05.wait::st"),
            Self::ProxyFence => write!(
                f,
                "put fence.proxy.async behind the ordinary access, ahead of the barrier or arrival that hands it over"
            ),
            Self::ClusterBarrierAtEnd => write!(f, "have every thread pass a cluster barrier before it exits"),
            Self::ClusterBarrierAtStart => write!(f, "have every thread pass a cluster barrier ahead of this access"),
            Self::ClusterBarrier => write!(
                f,
                "no block barrier helps, because the threads are in different blocks: put a cluster barrier between \
                 the accesses, or arrive on an mbarrier of the other block and wait for it there"
            ),
            Self::NamedBarrier => write!(
                f,
                "only some warps run this code, so __syncthreads() would hang: use a named barrier (bar.sync ID, \
                 THREADS) or an mbarrier that counts the warps concerned"
            ),
            Self::Count { count, init } => {
                write!(f, "a count of {count} would work{}, unless an arrival is missing", at(init))
            }
            Self::Bytes { bytes, expect } => {
                write!(
                    f,
                    "expecting {bytes} bytes would work{}, unless a copy is missing or has the wrong size",
                    at(expect)
                )
            }
            Self::Parity { parity, iteration, wait } => write!(
                f,
                "parity {parity} would work at {wait} in iteration {iteration}: the parity starts at 0, or at 1 to pass \
                 a new barrier, and flips each time that the same barrier is used again"
            ),
            Self::MissingArrival => write!(
                f,
                "nothing that could complete this phase is left to run: check that producer and consumer make the same \
                 number of steps, and that neither waits for the other before it has arrived itself"
            ),
            Self::MissingThreads => {
                write!(f, "have all the threads that the barrier counts come to it, or count fewer")
            }
            Self::FreeColumns => write!(f, "free the earlier columns with tcgen05.dealloc first, or allocate fewer"),
        }
    }
}
