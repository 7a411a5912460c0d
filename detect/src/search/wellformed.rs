//! Tells a race that any caller would meet from one that needs an input which callers avoid.
//!
//! An error needs a well-formed witness, and well-formed inputs cannot be listed. So the witness has to pass three tests:
//!
//! 1. No index wraps around, and no ill-formed collision was found in the same memory. Otherwise a variant of the
//!    witness has to show the race without that flaw.
//! 2. No [variant](super::variants) takes the same path without the race.
//! 3. If two stores collide and their addresses depend on several free sizes, they still collide when any one size
//!    changes: in the same two threads, unless they are two statements of one block. Otherwise the collision is a
//!    coincidence of those values, whichever layout the kernel expects.
//!
//! Blind spots: a rule about contents that no variant meets gives a false error, and an index that is wrong by one in a
//! layout of several free sizes gives only a note.

use cufix_ir::conflict::Distance;
use rustc_hash::FxHashMap;

use super::run::{Run, identity};
use super::space::Role;
use super::state::{RUN_STEPS, SHORT_RUN_STEPS, Search};
use super::suspect::Suspect;
use super::variants::has_distinct_contents;
use super::wraparound::{wraps, wraps_on_host};
use crate::input::Input;
use crate::outcome::{Ending, Race};
use crate::precondition::Precondition;

const BLOCKS_SAMPLED: u64 = 5;
const MAX_CHANGED_SIZES: usize = 10;

/// The runs of variants, which many races share.
pub type VariantRuns = FxHashMap<Input, Run>;

pub enum Judgement {
    Error,
    /// The witness is ill-formed, but this variant of it shows the race too.
    ErrorOn(Box<Run>),
    /// The race needs an input that breaks this.
    Note(Precondition),
    /// The budget ran out before a run that seemed to avoid it had come as far as the witness.
    Undecided,
}

/// A collision that makes its run ill-formed.
pub type Flaw = (Race, Precondition);

impl Search<'_> {
    /// Whether no choice of input moves either address.
    pub fn is_fixed(&self, input: &Input, suspect: &Suspect) -> bool {
        self.sizes(input, suspect).is_empty() && suspect.by_data() == [false; 2]
    }

    /// What the witness itself, and the search's other runs, say against the race. It takes no new run.
    pub fn evident_flaw(&self, witness: usize, suspect: &Suspect) -> Option<Precondition> {
        let (input, buffer) = (&self.runs[witness].input, || suspect.index_buffers().first().copied());
        if self.has_wrapped(input, suspect, suspect.race) {
            Some(Precondition::NoWrapAround)
        } else if suspect.sources.iter().all(|sources| sources.opaque) {
            Some(Precondition::DistinctIndices(None))
        } else if suspect.by_data() == [false; 2] {
            None
        } else if let Some(tables) = suspect.partitioning_tables() {
            Some(Precondition::TablesAgree(tables))
        } else if suspect.is_self_collision() && self.is_avoided_in_search(suspect, [true; 2]) {
            Some(Precondition::DistinctIndices(buffer()))
        } else if suspect.index_buffers().contains(&suspect.race.region) && !suspect.is_in_shared_memory() {
            let is_avoided =
                [[true, false], [false, true]].into_iter().any(|it| self.is_avoided_in_search(suspect, it));
            is_avoided.then(|| Precondition::Structure(buffer()))
        } else {
            None
        }
    }

    /// Where the host fixes all sizes, an index that wraps around is the kernel's own fault.
    fn has_wrapped(&self, input: &Input, suspect: &Suspect, shown: &Race) -> bool {
        let space = &self.spaces[input.facts];
        space.roles.iter().any(|role| matches!(role, Role::Size | Role::GridExtent(_)))
            && (wraps(suspect.flow, &input.launch, shown)
                || wraps_on_host(space.facts, &input.values, suspect.all_sources()))
    }

    /// Whether a finished run makes the `wanted` ones of the two accesses without the race.
    fn is_avoided_in_search(&self, suspect: &Suspect, wanted: [bool; 2]) -> bool {
        let makes = |run: &Run| suspect.insts.iter().zip(wanted).all(|(&inst, wanted)| !wanted || run.visits(inst) > 0);
        self.runs.iter().any(|run| run.is_finished() && makes(run) && run.shows(suspect.race).is_none())
    }

    /// `flaws` are those of the witness, in the memory of the race.
    pub fn judge(&mut self, witness: usize, suspect: &Suspect, flaws: &[&Flaw], runs: &mut VariantRuns) -> Judgement {
        let (input, race) = (self.runs[witness].input.clone(), suspect.race);
        if !self.is_fixed(&input, suspect) && self.overruns_a_short_buffer(witness, suspect) {
            return Judgement::Note(self.sizes_agree(suspect));
        }
        let (mut is_undecided, mut flawless, mut is_shown, mut has_crashed) = (false, None, false, false);
        for variant in self.variants(&input, suspect) {
            let after = self.variant_run(witness, &variant.input, race, runs);
            has_crashed |= matches!(after.outcome.ending, Ending::Fault(_));
            if let Some(shown) = after.shows(race) {
                is_shown |= !after.is_refused() && variant.input.launch.args != input.launch.args;
                let has_flaw = flaws.iter().any(|(flaw, _)| after.shows(flaw).is_some());
                if !has_flaw && self.is_plausible(after) && !self.has_wrapped(&after.input, suspect, shown) {
                    flawless.get_or_insert(variant.input);
                }
            } else if self.takes_same_path(&self.runs[witness], after, suspect, &variant.precondition) {
                if !stops_short(after, race) {
                    return Judgement::Note(variant.precondition);
                }
                is_undecided = true;
            }
        }
        // Contents that crash the kernel at natural sizes were harmless only by the witness's odd ones, such as a stride of 0.
        if has_crashed && !is_shown && self.has_zero_size(&input, suspect) {
            return Judgement::Note(self.sizes_agree(suspect));
        }
        if self.is_coincidence(witness, suspect, runs) {
            return Judgement::Note(self.sizes_agree(suspect));
        }
        match (flaws.first(), flawless) {
            _ if is_undecided => Judgement::Undecided,
            (None, _) => Judgement::Error,
            (Some(_), Some(input)) => Judgement::ErrorOn(Box::new(runs[&input].clone())),
            (Some((_, precondition)), None) => Judgement::Note(precondition.clone()),
        }
    }

    fn has_zero_size(&self, input: &Input, suspect: &Suspect) -> bool {
        self.sizes(input, suspect).into_iter().any(|var| input.values[var] == 0)
    }

    /// Runs a variant until it shows the race, or has come as far as the witness.
    pub fn variant_run<'r>(
        &mut self,
        witness: usize,
        input: &Input,
        race: &Race,
        runs: &'r mut VariantRuns,
    ) -> &'r Run {
        // Larger sizes bring more blocks, and each must get as far as the witness did.
        let whole = (BLOCKS_SAMPLED * self.runs[witness].outcome.steps).clamp(RUN_STEPS, BLOCKS_SAMPLED * RUN_STEPS);
        // A race that stays mostly shows at once.
        for steps in [SHORT_RUN_STEPS, whole] {
            let is_open = |known: &Run| {
                known.outcome.ending == Ending::OutOfSteps
                    && known.max_steps < steps.min(RUN_STEPS)
                    && known.shows(race).is_none()
            };
            if runs.get(input).is_none_or(is_open) {
                runs.insert(input.clone(), self.simulate(input.clone(), steps));
            }
        }
        &runs[input]
    }

    /// Whether a run without the race is a fair comparison: it makes both accesses as the witness does, and goes wrong in
    /// no new way.
    pub fn takes_same_path(&self, before: &Run, after: &Run, suspect: &Suspect, change: &Precondition) -> bool {
        // Repeated indices can also be what opens the path, as in a test for a match.
        let may_leave_path =
            suspect.by_data() == [true; 2] && !has_distinct_contents(&before.input) && !suspect.is_in_shared_memory();
        // With a longer step, a loop that visited one element twice may have a single iteration.
        let has_grown = before.input.values.iter().zip(&after.input.values).all(|(before, after)| before <= after);
        let is_by_sizes = matches!(change, Precondition::SizesAgree(_));
        let iterations = if is_by_sizes && has_grown && suspect.is_self_collision() { 1 } else { 2 };
        let has_blocks = suspect.race.distance != Distance::Grid || has_grown || after.input.launch.grid.volume() > 1;
        // Stores that happen to be equal still collide.
        let collides = *change == Precondition::OneMatch
            && after.outcome.races.iter().any(|it| identity(it) == identity(suspect.race));
        may_leave_path
            || suspect.insts.iter().all(|&inst| after.visits(inst) >= before.visits(inst).min(iterations))
                && has_blocks
                && !collides
                && !after.is_refused()
                && after.overruns().is_subset(&before.overruns())
                && after.outcome.uninitialised.is_subset(&before.outcome.uninitialised)
    }

    /// Whether the sizes are so small that the kernel overruns the buffer, and the race goes with sizes that it fits.
    fn overruns_a_short_buffer(&self, witness: usize, suspect: &Suspect) -> bool {
        let overruns = |run: &Run| run.outcome.out_of_bounds.iter().any(|found| found.region == suspect.race.region);
        let avoids = |run: &Run| {
            !overruns(run)
                && suspect.insts.iter().all(|&inst| run.visits(inst) > 0)
                && run.shows(suspect.race).is_none()
        };
        !suspect.is_in_shared_memory() && overruns(&self.runs[witness]) && self.runs.iter().any(avoids)
    }

    /// The third test. A divisor is left as it is, since a quotient or a remainder maps indices together on purpose.
    fn is_coincidence(&mut self, witness: usize, suspect: &Suspect, runs: &mut VariantRuns) -> bool {
        let (mut base, race) = (self.runs[witness].input.clone(), suspect.race);
        let (space, sizes) = (&self.spaces[base.facts], self.sizes(&base, suspect));
        let is_layout = suspect.both_write() && !suspect.is_in_shared_memory() || suspect.is_self_collision();
        if !is_layout || sizes.len() < 2 {
            return false;
        }
        // Two statements of one block may meet in another thread at each size, as when one patches the end of a row.
        let is_mapping = suspect.is_self_collision() || race.distance == Distance::Grid;
        // Wide strides keep a coincidence from hiding a collision that every layout has.
        base.launch.reversed = false;
        let wide = space.input(self.with_wide_strides(&base, suspect), Some(&base));
        let found = wide.into_iter().chain([base]).find_map(|input| {
            let run = self.variant_run(witness, &input, race, runs);
            let shown = run.shows(race).filter(|shown| !self.has_wrapped(&input, suspect, shown))?;
            Some((separation(run, shown), input))
        });
        let (Some((before, base)), divisors) = (found, space.vars_of(self.influence.divisors)) else { return false };
        sizes.into_iter().filter(|var| !divisors.contains(var)).take(MAX_CHANGED_SIZES).any(|var| {
            let old = base.values[var];
            let changed =
                [old.wrapping_mul(2).wrapping_add(128), old.wrapping_mul(2), old / 2].into_iter().find_map(|new| {
                    let mut values = base.values.clone();
                    values[var] = new;
                    space.input(values, Some(&base)).filter(|it| it.launch.block == base.launch.block && new != old)
                });
            changed.is_some_and(|input| {
                let after = self.variant_run(witness, &input, race, runs);
                match after.shows(race) {
                    Some(shown) => {
                        is_mapping && separation(after, shown) != before && !self.has_wrapped(&input, suspect, shown)
                    }
                    None => {
                        let change = &Precondition::SizesAgree(Vec::new());
                        self.takes_same_path(&runs[&base], &runs[&input], suspect, change)
                            && !stops_short(&runs[&input], race)
                    }
                }
            })
        })
    }
}

fn stops_short(run: &Run, race: &Race) -> bool {
    run.outcome.ending == Ending::OutOfSteps
        && [race.first, race.second].iter().any(|it| run.visits(it.inst) < it.iteration)
}

/// How far apart the two threads are along each axis of the block and of the grid, and in iterations.
fn separation(run: &Run, race: &Race) -> Vec<u32> {
    let launch = &run.input.launch;
    let [first, second] = [race.first, race.second].map(|access| {
        let (thread, block) =
            (launch.block.coordinates(access.by.thread.into()), launch.grid.coordinates(access.by.block));
        [&thread.0[..], &block.0, &[access.iteration]].concat()
    });
    first.into_iter().zip(second).map(|(a, b)| a.abs_diff(b)).collect()
}
