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

impl Proposal {
    /// One for each spelling of a statement. A later one is for when an earlier one does not compile.
    pub(super) fn each(remedy: Remedy, site: &Site, mut spellings: Vec<String>, cost: u32) -> Vec<Proposal> {
        spellings.dedup();
        let propose = |(statement, cost)| Proposal { remedy, site: site.clone(), statements: vec![statement], cost };
        spellings.into_iter().zip((cost..).step_by(3)).map(propose).collect()
    }
}
