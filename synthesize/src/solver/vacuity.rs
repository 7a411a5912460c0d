//! Proofs that hold only because their premises leave out what the kernel is for.

use cufix_detect::Exploration;
use cufix_ir::provenance::Provenance;
use cufix_ir::{InstId, Kernel, LaunchFacts, Loop, cfg};

/// Why a proof under `premises` would say too little to be called one.
pub fn why_empty(kernel: &Kernel, premises: &[LaunchFacts], exploration: &Exploration) -> Option<String> {
    let mut refused = exploration.refused.iter().filter_map(|&index| premises[index].place.as_ref());
    let doomed = cfg::doomed(kernel, |_| false);
    let provenance = Provenance::new(kernel);
    let accesses = Vec::from_iter(kernel.insts().filter(|(_, inst)| provenance.is_visible_access(kernel, inst)));
    // A function's loop has a copy for each call.
    let place = |found: &Loop| kernel.spans.place(kernel.block(found.header).end_span);
    let never_runs = |found: &&Loop| {
        let copies = Vec::from_iter(kernel.loops.iter().filter(|it| place(it) == place(found)));
        let inside =
            |copy: &Loop| Vec::from_iter(accesses.iter().map(|(id, _)| *id).filter(|id| copy.contains(id.block)));
        let bodies = Vec::from_iter(copies.into_iter().map(inside).filter(|body| !body.is_empty()));
        let is_dead = |body: &Vec<InstId>| cufix_prove::reach(kernel, premises, body[0]).is_none();
        !bodies.is_empty()
            && bodies.iter().flatten().all(|id| exploration.unreached.contains(id))
            && bodies.iter().all(is_dead)
    };
    if let Some(broken) = premises.iter().find_map(|it| it.demands.broken.clone()) {
        Some(broken)
    } else if let Some(place) = refused.next() {
        Some(format!("no launch at {place} was found that meets the kernel's conditions"))
    } else if let Some(place) = kernel.trapping_loops.first() {
        Some(format!("every iteration of the loop at line {} ends in a trap", place.line))
    } else if let Some(&(id, _)) =
        accesses.iter().find(|(id, inst)| doomed[id.block.index()] && inst.op.writes().is_some())
    {
        Some(format!("the store at line {} is on the way to a trap, where no proof looks", kernel.place_of(id).line))
    } else {
        let found = kernel.loops.iter().find(never_runs)?;
        Some(format!("no launch that is allowed runs the loop at line {}", place(found).line))
    }
}
