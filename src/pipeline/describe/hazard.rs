//! Words a race in a pipeline in its own terms: stage, phase, producer and consumer.

use cufix_detect::{Access, AccessKind, BarrierPhase, Cause, Hazard, Race, Storage, Tracker};
use cufix_ir::{Bulk, Op, Phase, Product, TensorMemory};

use super::names::Names;

/// What an asynchronous instruction starts.
pub fn operation(op: &Op) -> Option<&'static str> {
    Some(match op {
        Op::AsyncCopy => "copy",
        Op::Bulk(Bulk::Copy { .. }) => "bulk copy",
        Op::Bulk(Bulk::TensorLoad { .. }) => "tensor copy",
        Op::Bulk(Bulk::TensorStore { .. }) => "tensor store",
        Op::Bulk(Bulk::Element { .. }) => "remote store",
        Op::Product(Product::Start { .. }) => "wgmma",
        Op::TensorMemory(TensorMemory::Multiply { .. }) => "tcgen05.mma",
        Op::TensorMemory(TensorMemory::Copy { .. }) => "tcgen05.cp",
        Op::TensorMemory(TensorMemory::Shift { .. }) => "tcgen05.shift",
        Op::TensorMemory(TensorMemory::Load { .. }) => "tcgen05.ld",
        Op::TensorMemory(TensorMemory::Store { .. }) => "tcgen05.st",
        _ => return None,
    })
}

impl Names<'_> {
    fn op(&self, access: &Access) -> &Op {
        &self.kernel.inst(access.inst).op
    }

    /// What the race is on, as a whole and to the element.
    pub fn subject(&self, race: &Race) -> (String, String) {
        match race.hazard.as_ref().map(|hazard| hazard.storage) {
            Some(Storage::TensorMemory { lane, column }) => {
                ("tensor memory".to_owned(), format!("lane {lane}, column {column} of tensor memory"))
            }
            Some(Storage::Registers) => ("a result".to_owned(), "the result's registers".to_owned()),
            _ => (self.variable(race.region), self.element(race.region, race.offset)),
        }
    }

    /// `None` for a race between ordinary accesses.
    pub fn hazard_message(&self, race: &Race, name: &str) -> Option<String> {
        let accesses = [&race.first, &race.second];
        let [first, second] = accesses.map(|access| operation(self.op(access)));
        let [first_reads, second_reads] = accesses.map(|access| access.kind == AccessKind::Read);
        if accesses.iter().any(|access| *self.op(access) == Op::PhaseBarrier(Phase::Init)) {
            return Some(format!("an mbarrier in {name} is used in no fixed order with its initialisation"));
        }
        let storage = race.hazard.as_ref()?.storage;
        Some(match (race.cause, first, second) {
            (Cause::BlockExited, ..) => format!("a block may exit while another of its cluster still uses its {name}"),
            (Cause::BlockNotStarted, ..) => {
                format!("{name} of another block is used before that block is known to run")
            }
            (Cause::NoProxyFence, _, second) => {
                let (later, earlier) = (second.unwrap_or("copy"), if first_reads { "loads" } else { "stores" });
                format!("no proxy fence lies between ordinary {earlier} and a {later} on {name}")
            }
            (_, Some(first), _) if storage == Storage::Registers => {
                format!("the result of a {first} is used before its wait")
            }
            (_, Some(first), _) if first_reads => format!("{name} is overwritten while a {first} may still read it"),
            (_, Some(first), _) if second_reads => format!("{name} is read while a {first} may still write it"),
            (_, Some(first), _) => format!("{name} is overwritten while a {first} may still write it"),
            (_, None, Some(second)) if first_reads => format!("a {second} may overwrite {name} while it is still read"),
            (_, None, Some(second)) if second_reads => format!("a {second} may read {name} while it is still written"),
            (_, None, Some(second)) => format!("a {second} and a store write {name} in no fixed order"),
            (_, None, None) => return None,
        })
    }

    /// What the access does, as in `starts a wgmma that reads`. `None` for an ordinary load, store or atomic.
    pub fn pipeline_verb(&self, access: &Access) -> Option<String> {
        let verb = match self.op(access) {
            Op::AsyncCopy => return None,
            Op::PhaseBarrier(Phase::Init) => "initialises",
            Op::PhaseBarrier(Phase::Test | Phase::TestParity) => "waits on",
            Op::PhaseBarrier(Phase::Invalidate) => "invalidates",
            Op::PhaseBarrier(_) | Op::TensorMemory(TensorMemory::Commit) => "signals",
            Op::TensorMemory(TensorMemory::Free) => "frees",
            Op::UseResult => "uses",
            op => {
                let verb = if access.kind == AccessKind::Read { "reads" } else { "writes" };
                return Some(format!("starts a {} that {verb}", operation(op)?));
            }
        };
        Some(verb.to_owned())
    }

    /// As in "stage 1: the producer (warp group 1) starts a bulk copy that completes phase 2 of `full[1]`; ...".
    pub fn pipeline_story(&self, race: &Race) -> Option<String> {
        let is_exit = matches!(race.cause, Cause::BlockExited | Cause::BlockNotStarted);
        let hazard: &Hazard =
            race.hazard.as_deref().filter(|hazard| !is_exit && hazard.storage != Storage::Registers)?;
        let party = |access: &Access| {
            let role = if access.kind == AccessKind::Read { "consumer" } else { "producer" };
            format!("the {role} ({})", self.warp_group(access.by))
        };
        let act = |access: &Access, tracker: Option<Tracker>| match operation(self.op(access)) {
            Some(operation) => {
                format!("starts a {operation}{}", tracker.map(|it| self.tracked(it)).unwrap_or_default())
            }
            None if access.kind == AccessKind::Read => "reads".to_owned(),
            None => "writes".to_owned(),
        };
        let release = hazard.released_on.filter(|_| race.cause == Cause::Unordered);
        let release =
            release.map(|barrier| format!(", and next arrives for {}", self.phase(&barrier))).unwrap_or_default();
        let missing = match race.cause {
            Cause::InFlight => "without waiting for that",
            Cause::NoProxyFence => "after that, but with no proxy fence between",
            _ if release.is_empty() => "without waiting for a release that follows that",
            _ => "without waiting for that arrival",
        };
        let stage = hazard.stage.map(|stage| format!("in stage {stage}, ")).unwrap_or_default();
        let [first, second] = [(&race.first, hazard.trackers[0]), (&race.second, None)]
            .map(|(access, tracker)| format!("{} {}", party(access), act(access, tracker)));
        Some(format!("{stage}{first}{release}; {second} {missing}"))
    }

    fn tracked(&self, tracker: Tracker) -> String {
        match tracker {
            Tracker::Mbarrier(barrier) => format!(" that ends with {}", self.phase(&barrier)),
            Tracker::BulkGroup { later: None } | Tracker::ProductGroup { later: None } | Tracker::Uncommitted => {
                " and has not committed it".to_owned()
            }
            Tracker::BulkGroup { later: Some(0) } | Tracker::ProductGroup { later: Some(0) } => {
                " in its latest group".to_owned()
            }
            Tracker::BulkGroup { later: Some(later) } | Tracker::ProductGroup { later: Some(later) } => {
                format!(" in a group with {later} more behind it")
            }
            Tracker::TensorLoads | Tracker::TensorStores => String::new(),
        }
    }

    pub fn phase(&self, barrier: &BarrierPhase) -> String {
        format!("phase {} of {}{}", barrier.phase, self.mbarrier(barrier), self.of_block(barrier.block))
    }
}
