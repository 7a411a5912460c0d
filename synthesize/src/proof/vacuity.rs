//! Proofs that hold only because their assumptions leave out what the kernel is for.

use cufix_detect::Exploration;
use cufix_ir::provenance::Provenance;
use cufix_ir::{InstId, Kernel, LaunchFacts, Loop, cfg};

use crate::reasons::Vacuity;

/// Why a proof under `facts` would say too little to be called one.
pub fn check(kernel: &Kernel, facts: &[LaunchFacts], exploration: &Exploration) -> Option<Vacuity> {
    let mut refused = exploration.refused.iter().filter_map(|&index| facts[index].location.as_ref());
    let doomed = cfg::doomed(kernel, |_| false);
    let provenance = Provenance::new(kernel);
    let accesses = Vec::from_iter(kernel.insts().filter(|(_, inst)| provenance.is_visible_access(kernel, inst)));
    // A function's loop has a copy for each call.
    let place = |found: &Loop| kernel.spans.location(kernel.block(found.header).end_span);
    let never_runs = |found: &&Loop| {
        let copies = Vec::from_iter(kernel.loops.iter().filter(|it| place(it) == place(found)));
        let inside =
            |copy: &Loop| Vec::from_iter(accesses.iter().map(|(id, _)| *id).filter(|id| copy.contains(id.block)));
        let bodies = Vec::from_iter(copies.into_iter().map(inside).filter(|body| !body.is_empty()));
        let is_dead = |body: &Vec<InstId>| cufix_prove::reach(kernel, facts, body[0]).is_none();
        !bodies.is_empty()
            && bodies.iter().flatten().all(|id| exploration.unreached.contains(id))
            && bodies.iter().all(is_dead)
    };
    if let Some(violation) = facts.iter().find_map(|it| it.violation()) {
        Some(Vacuity::ViolatedPrecondition(violation.clone()))
    } else if let Some(place) = refused.next() {
        Some(Vacuity::NoValidLaunch(place.clone()))
    } else if let Some(place) = kernel.trapping_loops.first() {
        Some(Vacuity::TrappingLoop { line: place.line })
    } else if let Some(&(id, _)) =
        accesses.iter().find(|(id, inst)| doomed[id.block.index()] && inst.op.writes().is_some())
    {
        Some(Vacuity::StoreBeforeTrap { line: kernel.location_of(id).line })
    } else {
        // A library has loops for arguments that this kernel does not pass.
        let is_own = |found: &&Loop| kernel.spans.frame(kernel.block(found.header).end_span).is_user;
        let found = kernel.loops.iter().filter(is_own).find(never_runs)?;
        Some(Vacuity::DeadLoop { line: place(found).line })
    }
}
