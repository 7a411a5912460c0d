//! Finds the block barriers that order only the lanes of one warp, so that `__syncwarp()` would do.

use cufix_prove::Pointers;

use super::candidates::Candidate;
use super::choice::{Chooser, Generality, insts_in};

/// Those of `needed` that can be weakened as a set once `removed` are gone, for the blocks in sight and any sizes.
pub fn weakened<'a>(chooser: &Chooser, removed: &[&'a Candidate], needed: &[&'a Candidate]) -> Vec<&'a Candidate> {
    let mut weakened = Vec::new();
    for &barrier in needed {
        let gone = [removed, &weakened].concat();
        let holds = barrier.copies.iter().all(|used| {
            let analysis = chooser.candidates.kernels[used.kernel].analysis;
            if analysis.kernel.target.is_hip() {
                return false;
            }
            let [syncs, gone] = [&weakened, &gone].map(|set| insts_in(used.kernel, set, barrier));
            let (kernel, gone) = cufix_prove::with_warp_syncs(&analysis.kernel, &syncs, &gone);
            let facts = chooser.launches(used.kernel, &analysis.facts, Generality::AnySize);
            chooser.candidates.cache.idle(&kernel, &facts, &gone, Pointers::Distinct).is_proved()
        });
        weakened.extend(holds.then_some(barrier));
    }
    weakened
}
