//! What to tell the user when no barrier helps.

use cufix_detect::{AccessKind, Race, Reach};
use cufix_ir::{Kernel, Op, Scope, Strength};

pub const OUT_OF_BOUNDS: &str = "no barrier helps: check the index against the size, or allocate more";

const LOST_UPDATE: &str = "no barrier helps, because several threads update this place from one statement: \
                               use an atomic such as atomicAdd, or let one thread do it";

const STORE_BY_BLOCKS: &str = "no barrier helps, because threads of different blocks write this place from one \
                               statement: make the index depend on blockIdx, let one thread write, or use an atomic";

const STORE_BY_THREADS: &str = "no barrier helps, because several threads write this place from one statement: give \
                                each its own element, guard it as in `if (threadIdx.x == 0)`, or use an atomic";

pub const UNKNOWN_ORDER: &str = "one arm of the branch reads what the other overwrites, and nothing shows whether it \
                                 is meant to get the old value or the new: put the arms one after the other in the \
                                 right order, with a barrier between them";

pub const CONSUMER_FIRST: &str = "the read stands ahead of the only write, so with a barrier between them it would \
                                  always find uninitialised memory: move the read behind the write and a barrier";

/// Advice if no barrier can mend the race.
pub fn for_race(kernel: &Kernel, race: &Race, is_cooperative: bool) -> Option<String> {
    let accesses = [race.first, race.second];
    let is_narrow = |op: &Op| matches!(op.strength(), Strength::Atomic(Scope::Block, _));
    let one_statement = kernel.place_of(race.first.inst).line == kernel.place_of(race.second.inst).line;
    let one_write = race.first.inst == race.second.inst;
    let one_moment = race.separations.iter().any(|separation| separation.sites.is_empty());
    let advice = if race.reach == Reach::Grid && accesses.iter().any(|access| is_narrow(&kernel.inst(access.inst).op)) {
        "no barrier helps, because the threads are in different blocks: use an atomic of device scope, without `_block`"
    } else if one_write && (one_moment || race.reach == Reach::Grid) {
        return Some(for_one_write(kernel, race).to_owned());
    } else if race.reach != Reach::Grid || is_cooperative {
        return None;
    } else if one_statement && accesses.iter().any(|access| access.kind == AccessKind::Read) {
        "no block barrier helps, because the threads are in different blocks: \
         use an atomic such as atomicAdd, or write to a second buffer"
    } else if kernel.any_op(|op| matches!(op, Op::Atomic(..)) || op.strength() != Strength::Plain) {
        "no block barrier helps, because the threads are in different blocks: if an atomic or a flag hands this data \
         over, put __threadfence() between the write and the signal; otherwise move the later access to a second kernel"
    } else {
        "no block barrier helps, because the threads are in different blocks: move the later access to a second kernel"
    };
    Some(advice.to_owned())
}

fn for_one_write(kernel: &Kernel, race: &Race) -> &'static str {
    let write = race.first.inst;
    let address = kernel.inst(write).args.first();
    let earlier = &kernel.block(write.block).insts[..write.index as usize];
    if earlier.iter().any(|inst| matches!(inst.op, Op::Load(..)) && inst.args.first() == address) {
        LOST_UPDATE
    } else if race.reach == Reach::Grid {
        STORE_BY_BLOCKS
    } else {
        STORE_BY_THREADS
    }
}

pub fn is_about_one_store(advice: &str) -> bool {
    [LOST_UPDATE, STORE_BY_BLOCKS, STORE_BY_THREADS].contains(&advice)
}

pub fn for_obstacle(obstacle: impl std::fmt::Display) -> String {
    format!("a barrier that all the threads reach is needed here, but none could be placed: {obstacle}")
}

/// `doubt` is about code that no simulation ran.
pub fn for_withheld(fix: &str, doubt: Option<String>) -> String {
    let doubt = doubt.as_deref().unwrap_or("neither dataflow nor Z3 shows that they always do");
    format!("{fix}. All threads got there in every simulation, but {doubt}; --unsafe-fixes applies it")
}
