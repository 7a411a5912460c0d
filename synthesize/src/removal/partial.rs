//! Finds the template arguments or the block for which a barrier is idle, when others need it.

use cufix_ir::{Dim3, LaunchFacts};
use cufix_prove::Pointers;

use super::candidates::{Candidate, Copies};
use super::choice::{Chooser, Generality};
use super::need;
use crate::reasons::IdleCase;

/// Of many instantiations, this many of the first and of the last are tried.
const TRIED_AT_EACH_END: usize = 2;

pub fn idle_case(chooser: &Chooser, barrier: &Candidate) -> Option<IdleCase> {
    let analysis = |used: &Copies| chooser.candidates.kernels[used.kernel].analysis;
    let is_idle = |used: &Copies, facts: &[LaunchFacts]| {
        // One thread never needs a barrier, and one that no thread reaches costs nothing.
        let is_run = used.insts.iter().any(|inst| !analysis(used).exploration.unreached.contains(inst));
        let has_threads = facts.iter().any(|it| block_of(it).is_none_or(|block| block.volume() > 1));
        let facts = chooser.launches(used.kernel, facts, Generality::AnySize);
        let verdict = || chooser.candidates.cache.idle(&analysis(used).kernel, &facts, &used.insts, Pointers::Distinct);
        is_run && has_threads && verdict().is_proved()
    };
    if let [only] = &barrier.copies[..] {
        let all = &analysis(only).facts;
        let smallest = all.iter().filter_map(block_of).filter(|it| it.volume() > 1).min_by_key(|it| it.volume())?;
        let own = Vec::from_iter(all.iter().filter(|it| block_of(it) == Some(smallest)).cloned());
        return (own.len() < all.len() && is_idle(only, &own)).then_some(IdleCase::Block(smallest));
    }
    let (first, count) = (&analysis(&barrier.copies[0]).kernel, barrier.copies.len());
    let is_instance = |used: &Copies| analysis(used).kernel.location == first.location;
    (first.name.contains('<') && barrier.copies.iter().all(is_instance)).then_some(())?;
    let ends = (0..count).filter(|&at| at.min(count - 1 - at) < TRIED_AT_EACH_END).map(|at| &barrier.copies[at]);
    let idle = { ends }.find(|used| {
        need::prevented_race(chooser.candidates.cache, analysis(used), &used.insts).is_none()
            && is_idle(used, &analysis(used).facts)
    })?;
    Some(IdleCase::Instantiation(analysis(idle).kernel.name.clone()))
}

fn block_of(facts: &LaunchFacts) -> Option<Dim3> {
    let [x, y, z] = facts.block.each_ref().map(|it| it.constant().map(|value| value as u32));
    Some(Dim3([x?, y?, z?]))
}
