//! Decides which wrong masks and used undefined values are the kernel's fault.
//!
//! A witness may have any value of an [open](super::anticipated) size. For the other free values that bear on the fault,
//! the search tries *rivals*: the same launch with the round numbers and block shapes that callers are likeliest to pass.
//! If one of them runs the same code without the fault, callers may be keeping to it, and there is no error.
//!
//! Blind spot: a rule for a size that no rival meets gives a false error.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::flow::Flow;
use cufix_ir::{ArgFact, InstId, Ty, VarKind, WARP};

use super::anticipated::{Bearing, Reader};
use super::findings::{FindingSet, misuse_finding, misuses};
use super::run::Run;
use super::shape;
use super::space::{InputSpace, Role};
use super::state::{RUN_STEPS, Search};
use crate::finding::Evidence;
use crate::input::{Input, Settings};
use crate::machine::masks::hangs;
use crate::misuse::Source;
use crate::undefined::{Follower, origins};

const MOST_STEPS: u64 = 600_000_000;
/// Of the runs that are suspect in the same places, so many are looked into.
const MOST_ALIKE: usize = 4;
const ROUND_SIZES: [u64; 8] = [256, 32, 1024, 64, 128, 16, 4096, 4];
const ROUNDINGS: [fn(u64) -> u64; 4] = [
    u64::next_power_of_two,
    |size| size.next_power_of_two() / 2,
    |size| size.next_multiple_of(1024),
    |size| size.next_multiple_of(WARP as u64),
];
const MOST_VARIED: usize = 6;

impl Search<'_> {
    /// Gives the runs that are witnesses.
    pub fn add_misuses(&mut self, plausible: &[usize], flow: &Flow, set: &mut FindingSet) -> Vec<usize> {
        let (last_step, mut looks, mut witnesses) = (self.steps + MOST_STEPS, BTreeMap::new(), Vec::new());
        for &number in plausible {
            let run = &self.runs[number];
            let wrong_masks = run.outcome.mask_faults.iter().map(|fault| fault.inst);
            let mut suspects = origins(self.program, &run.outcome);
            suspects.extend(wrong_masks.chain(run.outcome.went_without.iter().copied()));
            if suspects.is_empty() || self.steps > last_step || !self.is_callers_launch(run) {
                continue;
            }
            let count = looks.entry((run.input.facts, suspects)).or_insert(0);
            *count += 1;
            if *count > MOST_ALIKE {
                continue;
            }
            let (run, reader) = (run.clone(), Reader::new(flow, self.influence));
            for evidence in self.misuses_in(&run) {
                let finding = misuse_finding(self.kernel, evidence, &run.to_keep());
                if set.is_new(&finding) && self.is_kernels_fault(&run, &finding.evidence, &reader, last_step) {
                    set.add(finding);
                    witnesses.push(number);
                }
            }
        }
        witnesses
    }

    fn is_callers_launch(&self, run: &Run) -> bool {
        let space = &self.spaces[run.input.facts];
        let is_empty = |param: usize| {
            let is_free = matches!(&space.facts.args[param], ArgFact::Scalar(value) if value.constant().is_none());
            is_free && self.kernel.params[param].ty.signed(run.input.launch.args[param]) <= 0
        };
        // Where a size or a table of instantiations sets the block, callers pick one of whole warps.
        let (threads, warp) = (run.input.launch.block.volume(), self.kernel.target.warp_size() as u64);
        let mut template_args = self.kernel.name.split(['<', ',', '>']).skip(1);
        let is_listed =
            threads < warp && template_args.any(|arg| arg.trim().trim_end_matches('u').parse() == Ok(threads));
        let is_ragged = is_listed || space.facts.block_is_guessed() && !threads.is_multiple_of(warp);
        let is_odd = is_ragged
            || space.is_spare_arm(&run.input)
            || self.integer_params(self.influence.control).into_iter().any(is_empty);
        !run.is_scaled && !space.facts.hypothetical && (self.options.strict || !is_odd)
    }

    fn misuses_in(&mut self, run: &Run) -> Vec<Evidence> {
        let settings = settings_for(run, self.options.strict);
        let (found, steps) = misuses(self.program, &run.input.launch, &run.outcome, &settings);
        self.steps += steps;
        found
    }

    fn is_kernels_fault(&mut self, run: &Run, evidence: &Evidence, reader: &Reader, last_step: u64) -> bool {
        let space = &self.spaces[run.input.facts];
        let has_guessed_shape = space.roles.iter().any(|role| matches!(role, Role::BlockExtent(_)))
            && self.kernel.max_threads.map(u64::from) != Some(run.input.launch.block.volume());
        let (bearing, insts) = match evidence {
            _ if self.options.strict => return true,
            Evidence::Mask(fault) => (reader.warp_operation(fault.inst), vec![fault.inst]),
            Evidence::Undefined(used) => match used.source {
                // An array is filled for one shape, which may be none of those that cufix guesses.
                Source::Memory { .. } if has_guessed_shape => return false,
                Source::Memory { region, .. } => {
                    (reader.unwritten_read(used.origin, region), vec![used.origin, used.sink])
                }
                Source::Lane { .. } => (reader.warp_operation(used.origin), vec![used.origin, used.sink]),
            },
            _ => return false,
        };
        let is_free = |var: &usize| space.facts.vars[*var].kind == VarKind::Free;
        if bearing.trusted.data || space.vars_of(bearing.trusted).iter().any(is_free) {
            return false;
        }
        let mut rivals = self.other_sizes(space, &run.input, &bearing);
        if has_guessed_shape {
            // A block of less than a warp hides every lane that would hang it.
            let is_hang = matches!(evidence, Evidence::Mask(fault) if fault.absent.is_some());
            let is_fair = |input: &Input| !is_hang || input.launch.block.volume() >= WARP as u64;
            rivals.extend(self.other_shapes(space, &run.input).into_iter().filter(is_fair));
        }
        rivals.into_iter().all(|rival| self.steps <= last_step && !self.avoids(rival, evidence, &insts))
    }

    fn other_sizes(&self, space: &InputSpace, witness: &Input, bearing: &Bearing) -> Vec<Input> {
        let in_block = BTreeSet::from_iter(space.facts.block_vars().into_iter().map(|var| var.index()));
        let checked = space.vars_of(bearing.checked);
        let is_open =
            |var: &usize| !in_block.contains(var) && (checked.contains(var) || space.rounds_up(*var, witness));
        let vars = &space.vars_of(bearing.all) | &in_block;
        let sizes = Vec::from_iter(vars.iter().copied().filter(|var| space.roles[*var] == Role::Size && !is_open(var)));
        let with = |vars: &[usize], value: u64| {
            let mut values = witness.values.clone();
            vars.iter().for_each(|&var| values[var] = value);
            space.input(values, Some(witness))
        };
        let is_switch = |var: &usize| {
            let var = &space.facts.vars[*var];
            var.kind == VarKind::Presence || var.kind == VarKind::Free && matches!(var.ty, Ty::Int(..=8))
        };
        let switched =
            vars.iter().copied().filter(is_switch).map(|var| with(&[var], (witness.values[var] == 0).into()));
        let block = witness.launch.block;
        let hints = sizes.iter().filter_map(|&var| space.facts.vars[var].hint);
        let round = Vec::from_iter([block.volume(), block.0[0].into()].into_iter().chain(hints).chain(ROUND_SIZES));
        // The host's conditions may keep a size within a range.
        let nearby = ROUNDINGS.iter().map(|round| {
            let mut values = witness.values.clone();
            sizes.iter().for_each(|&var| values[var] = round(values[var] & 0xfff_ffff).max(1));
            space.input(values, Some(witness))
        });
        let together = round.iter().map(|&value| with(&sizes, value));
        let apart = sizes.iter().take(MOST_VARIED).flat_map(|&var| {
            let constants = self.influence.constants.iter().rev().copied().filter(|&it| it > 1).take(MOST_VARIED);
            round.iter().copied().chain(constants).map(move |value| with(&[var], value))
        });
        let mut rivals: Vec<Input> = Vec::new();
        for rival in switched.chain(nearby).chain(together).chain(apart).flatten() {
            rivals.extend((rival != *witness && !rivals.contains(&rival)).then_some(rival));
        }
        rivals
    }

    fn other_shapes(&self, space: &InputSpace, witness: &Input) -> Vec<Input> {
        let free = [0, 1, 2].map(|axis| space.roles.contains(&Role::BlockExtent(axis)));
        let shaped = shape::candidates(self.kernel, self.influence, free).into_iter().filter_map(|shape| {
            let values = witness.values.iter().zip(&space.roles).map(|(&value, role)| match role {
                Role::BlockExtent(axis) => shape[*axis].into(),
                _ => value,
            });
            space.input(values.collect(), Some(witness))
        });
        shaped.collect()
    }

    /// Whether the input runs `insts` to a good end without the fault.
    fn avoids(&mut self, input: Input, evidence: &Evidence, insts: &[InstId]) -> bool {
        let run = self.simulate(input, RUN_STEPS / 4);
        if !run.is_finished() || !run.overruns().is_empty() || insts.iter().any(|&inst| run.visits(inst) == 0) {
            return false;
        }
        let (kernel, settings) = (self.kernel, settings_for(&run, false));
        let is_there = |inst: InstId| kernel.location_of(inst).line == kernel.location_of(insts[0]).line;
        match evidence {
            Evidence::Mask(fault) if fault.absent.is_none() => {
                !run.outcome.mask_faults.iter().any(|it| is_there(it.inst))
            }
            Evidence::Mask(_) if run.outcome.went_without.is_empty() => true,
            Evidence::Mask(_) => {
                let (found, steps) = hangs(self.program, &run.input.launch, &settings);
                self.steps += steps;
                !found.iter().any(|it| is_there(it.inst))
            }
            _ => {
                let mut follower =
                    Follower { program: self.program, launch: &run.input.launch, settings: &settings, steps: 0 };
                let origins = origins(self.program, &run.outcome).into_iter().filter(|&it| is_there(it)).collect();
                let is_clean = follower.first_use(&origins).is_none();
                self.steps += follower.steps;
                is_clean
            }
        }
    }
}

/// Garbage may make a loop endless.
fn settings_for(run: &Run, strict: bool) -> Settings {
    let most = if run.is_finished() { (8 * run.outcome.steps).max(RUN_STEPS / 10) } else { run.max_steps };
    Settings { max_steps: most, ..Settings::for_input(&run.input, strict) }
}
