//! Finds the undefined values of one launch that change what it does.
//!
//! The launch is run with its undefined values [followed](crate::machine::taint). Where one reaches a use, it is run again
//! with other garbage in their place, and the use counts only if it then differs. So a mark that only over-approximates,
//! as on the defined half of a packed pair, gives no finding.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::Region;
use cufix_ir::flow::Flow;
use cufix_ir::{InstId, Launch, Object, Op};
use rustc_hash::FxHashSet;

use crate::input::Settings;
use crate::machine::program::Program;
use crate::machine::state::Machine;
use crate::machine::tracking::{EarlyRead, Garbage, Sink, Tracking};
use crate::misuse::{Source, UndefinedUse, Use};
use crate::outcome::{Ending, Outcome};

/// As a float: huge, hugely negative, and NaN.
const GARBAGE: [Garbage; 4] = [Garbage::Bytes(0x7b), Garbage::Bytes(0xfb), Garbage::Bytes(0xff), Garbage::Number(1)];
const MOST_LINES: usize = 8;

/// The reads and shuffles of a run that gave undefined values.
pub fn origins(program: &Program, outcome: &Outcome) -> BTreeSet<InstId> {
    let kernel = program.kernel;
    // Code out of sight, a copy whose box was only inferred, or a store that missed its array may have been meant for it.
    let are_writes_known = kernel.undefined_calls.is_empty()
        && outcome.inferred_boxes.is_empty()
        && !outcome.out_of_bounds.iter().any(|found| kernel.is_shared(found.region));
    let reads = outcome.uninitialised.iter().filter(|_| are_writes_known);
    let shuffles = outcome.unsourced.iter().filter(|_| !outcome.diverges());
    reads.chain(shuffles).copied().filter(|_| outcome.ending == Ending::Finished).collect()
}

/// The reads that a race or a divergent barrier let run ahead of their write. That finding explains them. It does not
/// explain the read of a byte that is never written, which would outlast its fix.
fn excused(outcome: &Outcome, tracked: &Tracking) -> FxHashSet<EarlyRead> {
    let races = outcome.races.iter().filter(|race| !race.harmless).flat_map(|race| [race.first.inst, race.second.inst]);
    let (racing, diverges) = (BTreeSet::from_iter(races), outcome.diverges());
    tracked.early_reads.iter().copied().filter(|(.., inst)| diverges || racing.contains(inst)).collect()
}

pub struct Follower<'a> {
    pub program: &'a Program<'a>,
    pub launch: &'a Launch,
    pub settings: &'a Settings,
    pub steps: u64,
}

impl<'a> Follower<'a> {
    /// At most one for each line of `origins`.
    pub fn uses(&mut self, origins: &BTreeSet<InstId>) -> Vec<UndefinedUse> {
        let kernel = self.program.kernel;
        let Some(any) = self.first_use(origins) else { return Vec::new() };
        let mut lines: BTreeMap<_, BTreeSet<InstId>> = BTreeMap::new();
        for &origin in origins {
            let (place, is_shuffle) = (kernel.location_of(origin), matches!(kernel.inst(origin).op, Op::Collective(_)));
            lines.entry((&place.path, place.line, is_shuffle)).or_default().insert(origin);
        }
        match lines.len() {
            1 => vec![any],
            _ => lines.values().take(MOST_LINES).filter_map(|line| self.first_use(line)).collect(),
        }
    }

    pub fn first_use(&mut self, origins: &BTreeSet<InstId>) -> Option<UndefinedUse> {
        let first = self.run(origins, &FxHashSet::default(), Garbage::Zero)?;
        let excused = excused(&first.2, &first.1);
        let (base, tracked, _) = if excused.is_empty() { first } else { self.run(origins, &excused, Garbage::Zero)? };
        (tracked.has_branched || !tracked.stores.is_empty() || !tracked.uses.is_empty()).then_some(())?;
        GARBAGE.into_iter().chain(tracked.compared.iter().copied().map(Garbage::Number)).find_map(|garbage| {
            let (other, also, _) = self.run(origins, &excused, garbage)?;
            let differs = |&&(_, start, bytes): &&(Sink, u64, u64)| {
                (start..start.saturating_add(bytes)).any(|at| base.written(at) != other.written(at))
            };
            let stored = tracked.stores.iter().chain(&also.stores).filter(differs).map(|&(sink, ..)| sink);
            let used = tracked.uses.keys().chain(also.uses.keys()).copied();
            let sink = used.filter(|sink| tracked.uses.get(sink) != also.uses.get(sink)).chain(stored).min()?;
            self.described(&tracked, sink)
        })
    }

    fn run(
        &mut self,
        origins: &BTreeSet<InstId>,
        excused: &FxHashSet<EarlyRead>,
        garbage: Garbage,
    ) -> Option<(Machine<'a>, Box<Tracking>, Outcome)> {
        (!origins.is_empty()).then_some(())?;
        let mut machine = Machine::new(self.program, self.launch, self.settings, false);
        let tracking = Tracking::new(self.program.kernel, origins.clone(), garbage);
        machine.tracking = Some(Box::new(Tracking { excused: excused.clone(), ..tracking }));
        let outcome = machine.run();
        self.steps += 2 * outcome.steps;
        let tracking = machine.tracking.take()?;
        Some((machine, tracking, outcome))
    }

    fn described(&self, tracked: &Tracking, sink: Sink) -> Option<UndefinedUse> {
        let (kernel, values) = (self.program.kernel, &tracked.first_values);
        let in_block = || values.iter().find(|(reader, _)| reader.block == sink.by.block);
        let (&reader, &(origin, source)) = values.get_key_value(&sink.by).or_else(in_block)?;
        let condition = kernel.block(sink.inst.block).end.condition().filter(|_| sink.how == Use::Branch);
        let inst = match condition {
            // A branch has no place in the source, but its condition has, unless that is itself a choice.
            Some(condition) => {
                let mut nearest = None;
                Flow::new(kernel).walk([condition], |id, _| {
                    nearest.get_or_insert(id);
                    false
                });
                nearest.unwrap_or(origin)
            }
            None => sink.inst,
        };
        let is_reserved = matches!(source, Source::Memory { region: Region::Object(id), .. }
            if kernel.object(id).symbol == Object::RESERVED);
        (!is_reserved).then_some(UndefinedUse { origin, reader, source, sink: inst, user: sink.by, how: sink.how })
    }
}
