//! Statements that may order two accesses, and where they would stand.

use super::marks::AsyncGroup;
use crate::sites::Site;

/// In the order that they stand in when they share a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    Commit(AsyncGroup),
    GroupWait(AsyncGroup),
    PhaseWait,
    ProxyFence,
    WarpBarrier,
    NamedBarrier,
    BlockBarrier,
    ClusterBarrier,
}

#[derive(Clone, Debug)]
pub struct Proposal {
    pub remedy: Remedy,
    pub site: Site,
    pub statements: Vec<String>,
    /// How unlikely it is to be what the author would write.
    pub cost: u32,
}
