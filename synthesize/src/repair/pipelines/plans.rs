//! Which statements to try for a race, and in what order.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cufix_detect::{Cause, Distance, Storage};
use cufix_frontend::Sources;
use cufix_ir::{Kernel, Launch, Location, Op, WARP};
use cufix_rewrite::pipeline::{Pipeline, Proposal, Remedy};

use super::faults::{Need, Side};
use super::marks::{self, is_pipelined};

/// The most plans for one race: of waits on `mbarrier`s, and of each other kind.
const MAX_PHASE_WAITS: usize = 32;
const MAX_OTHERS: usize = 12;
/// Of two kinds of statement that are tried together, this many of each.
const MAX_PAIRED: usize = 3;

/// A proposal with its file.
#[derive(Clone, Debug)]
pub struct Insertion {
    pub path: Arc<Path>,
    pub proposal: Proposal,
}

impl Insertion {
    pub fn identity(&self) -> (&Path, usize, Remedy, &[String]) {
        (&self.path, self.proposal.site.offset, self.proposal.remedy, &self.proposal.statements)
    }
}

/// Insertions that are tried together.
pub type Plan = Vec<Insertion>;

pub struct Planner<'a> {
    sources: &'a Sources,
    files: BTreeMap<&'a Path, Pipeline<'a>>,
    is_pipelined: bool,
    has_cluster: bool,
    /// A free id for a named barrier, with each count of threads that it may need.
    named: Vec<(u32, u32)>,
}

impl<'a> Planner<'a> {
    pub fn new(kernel: &Kernel, sources: &'a Sources, launch: &Launch) -> Planner<'a> {
        let (files, has_cluster) = (marks::pipelines(kernel, sources), launch.cluster.volume() > 1);
        let is_pipelined = is_pipelined(kernel) || has_cluster;
        Planner { sources, files, is_pipelined, has_cluster, named: named_barriers(kernel, launch) }
    }

    /// The likeliest first.
    pub fn plans(&self, need: &Need) -> Vec<Plan> {
        let waits = self.group_waits(need);
        let is_in_flight = matches!(need.cause, Cause::InFlight | Cause::CopyInFlight);
        let mut plans = match need.cause {
            Cause::NotAcquired | Cause::SharedBarrierId(_) => return Vec::new(),
            Cause::Unordered if !self.is_pipelined => return Vec::new(),
            Cause::NoProxyFence => alone(self.proxy_fences(need)),
            Cause::BlockExited => alone(self.closing_barrier(need)),
            Cause::BlockNotStarted => alone(self.opening_barrier(need)),
            _ if need.storage == Some(Storage::Registers) => alone(waits),
            _ if need.is_init => alone(self.barriers(need, 0)),
            Cause::Unordered | Cause::InFlight | Cause::CopyInFlight => {
                let barriers = self.barriers(need, if is_in_flight { 8 } else { 5 });
                let mut plans = paired(&waits, &barriers);
                plans.extend(paired(&self.proxy_fences(need), &barriers));
                plans.extend(alone([self.phase_waits(need), waits, barriers].concat()));
                plans
            }
        };
        plans.sort_by_key(|plan| plan.iter().map(|it| it.proposal.cost).sum::<u32>());
        plans
    }

    /// The proposals for each function on the way to an access that is more than a wrapper.
    fn along(&self, side: &Side, propose: impl Fn(&Pipeline, usize, usize) -> Vec<Proposal>) -> Vec<Insertion> {
        let mut all = Vec::new();
        for (depth, place) in side.stack.iter().enumerate() {
            let Some((file, offset)) = self.find(place) else { continue };
            if depth == 0 || file.synchronizes_around(offset) {
                let own = propose(file, offset, depth).into_iter().map(|it| insertion(place, it));
                all.extend(dearer(own.collect(), depth.min(1) as u32));
            }
        }
        all
    }

    fn find(&self, place: &Location) -> Option<(&Pipeline<'a>, usize)> {
        Some((self.files.get(&*place.path)?, self.sources[&place.path].offset_of(place)))
    }

    /// Where `other` lies in the call that `side` is in at this depth, if it does.
    fn beside(&self, side: &Side, other: &Side, depth: usize) -> Option<usize> {
        let place = other.stack.get(depth).filter(|place| place.path == side.stack[depth].path)?;
        (side.stack[..depth] == other.stack[..depth]).then(|| self.sources[&place.path].offset_of(place))
    }

    /// The run may have let either access go first, so each gets its waits.
    fn phase_waits(&self, need: &Need) -> Vec<Insertion> {
        let in_tensor_memory = matches!(need.storage, Some(Storage::TensorMemory { .. }));
        let each = need.sides.iter().zip([1, 0]).flat_map(|(side, cost)| {
            dearer(self.along(side, |file, offset, _| file.phase_waits(offset, in_tensor_memory)), cost)
        });
        best(each.collect(), MAX_PHASE_WAITS)
    }

    fn group_waits(&self, need: &Need) -> Vec<Insertion> {
        let [first, second] = &need.sides;
        let each = [(first, second, 0), (second, first, 4)].into_iter().flat_map(|(side, other, cost)| {
            let propose = |file: &Pipeline, offset, depth| {
                let waits = |group| file.group_waits(group, offset, self.beside(side, other, depth), !side.writes);
                side.group.map(waits).unwrap_or_default()
            };
            dearer(self.along(side, propose), cost)
        });
        best(each.collect(), MAX_OTHERS)
    }

    fn proxy_fences(&self, need: &Need) -> Vec<Insertion> {
        let ([first, second], is_missing) = (&need.sides, need.cause == Cause::NoProxyFence);
        let (ordinary, other) = if first.is_asynchronous { (second, first) } else { (first, second) };
        if ordinary.is_asynchronous || !other.is_asynchronous || !(ordinary.writes || is_missing) {
            return Vec::new();
        }
        let propose = |file: &Pipeline, offset, depth| {
            file.proxy_fences(offset, self.beside(ordinary, other, depth), need.is_shared)
        };
        best(self.along(ordinary, propose), MAX_OTHERS)
    }

    /// In the innermost function that holds both accesses and can be patched.
    fn barriers(&self, need: &Need, cost: u32) -> Vec<Insertion> {
        let kinds: &[(Remedy, u32)] = match need.distance {
            Distance::Grid if self.has_cluster => &[(Remedy::ClusterBarrier, 0)],
            Distance::Grid => &[],
            Distance::Warp => &[(Remedy::WarpBarrier, 0), (Remedy::BlockBarrier, 1), (Remedy::NamedBarrier, 3)],
            _ => &[(Remedy::BlockBarrier, 0), (Remedy::NamedBarrier, 2)],
        };
        let [first, second] = &need.sides;
        let common = first.stack.iter().enumerate().rev().find_map(|(depth, place)| {
            let ((file, offset), other) = (self.find(place)?, self.beside(first, second, depth)?);
            (offset != other || depth == 0).then_some((place, file, [offset, other]))
        });
        let Some((place, file, offsets)) = common else { return Vec::new() };
        let each = kinds.iter().flat_map(|&(remedy, extra)| {
            let proposals = file.barriers(remedy, offsets, &self.named).into_iter();
            dearer(best(proposals.map(|it| insertion(place, it)).collect(), 2 * MAX_OTHERS), cost + extra)
        });
        each.collect()
    }

    fn closing_barrier(&self, need: &Need) -> Vec<Insertion> {
        self.in_kernel(need, Pipeline::closing_barrier)
    }

    fn opening_barrier(&self, need: &Need) -> Vec<Insertion> {
        self.in_kernel(need, Pipeline::opening_barrier)
    }

    fn in_kernel(&self, need: &Need, propose: fn(&Pipeline<'a>, usize) -> Option<Proposal>) -> Vec<Insertion> {
        let found = need.sides[0].stack.first().and_then(|place| {
            let (file, offset) = self.find(place)?;
            Some(insertion(place, propose(file, offset)?))
        });
        found.into_iter().collect()
    }
}

fn insertion(place: &Location, proposal: Proposal) -> Insertion {
    Insertion { path: place.path.clone(), proposal }
}

fn dearer(mut insertions: Vec<Insertion>, cost: u32) -> Vec<Insertion> {
    insertions.iter_mut().for_each(|it| it.proposal.cost += cost);
    insertions
}

/// The cheapest that differ.
fn best(mut insertions: Vec<Insertion>, count: usize) -> Vec<Insertion> {
    insertions.sort_by_key(|it| it.proposal.cost);
    let mut kept: Vec<Insertion> = Vec::new();
    for insertion in insertions {
        if kept.len() < count && kept.iter().all(|it| it.identity() != insertion.identity()) {
            kept.push(insertion);
        }
    }
    kept
}

fn alone(insertions: Vec<Insertion>) -> Vec<Plan> {
    insertions.into_iter().map(|it| vec![it]).collect()
}

/// The best of `firsts`, each with the best barriers of each kind.
fn paired(firsts: &[Insertion], barriers: &[Insertion]) -> Vec<Plan> {
    let kinds = barriers.chunk_by(|a, b| a.proposal.remedy == b.proposal.remedy);
    let barriers: Vec<&Insertion> = kinds.flat_map(|kind| kind.iter().take(2 * MAX_PAIRED)).collect();
    let with_each = |first: &Insertion| Vec::from_iter(barriers.iter().map(|&it| vec![first.clone(), it.clone()]));
    firsts.iter().take(MAX_PAIRED).flat_map(with_each).collect()
}

/// The counts are those of whole warp groups, or of all the warps but the one or two that produce.
fn named_barriers(kernel: &Kernel, launch: &Launch) -> Vec<(u32, u32)> {
    let named = kernel.insts().filter(|(_, inst)| matches!(inst.op, Op::NamedBarrier { .. }));
    let taken: BTreeSet<Option<u64>> = named.map(|(_, inst)| inst.args[0].constant()).collect();
    let mut free = (1..16).filter(|&id| !taken.contains(&Some(id.into())));
    // Ids that are computed count up from a low one.
    let id = if taken.contains(&None) { free.next_back() } else { free.next() };
    let (threads, warp) = (launch.block.volume() as u32, WARP as u32);
    let mut counts = vec![4 * warp, 8 * warp, 12 * warp];
    let rest = [threads.saturating_sub(warp), threads.saturating_sub(2 * warp), 2 * warp];
    for count in rest {
        counts.extend((!counts.contains(&count)).then_some(count));
    }
    counts.retain(|&count| warp < count && count < threads && count % warp == 0);
    id.into_iter().flat_map(|id| counts.iter().map(move |&count| (id, count))).collect()
}
