//! Tells a race that any caller would meet from one that needs an input which callers avoid.
//!
//! Well-formed inputs cannot be listed, so this tries well-formed variants of a witness: distinct indices, wide
//! strides, sizes that agree. If the race goes while both accesses still run, the witness was at fault.
//!
//! Blind spot: a rule about inputs that no variant meets. The race is then reported as an error.

use cufix_ir::conflict::Distance;
use cufix_ir::flow::Flow;
use cufix_ir::{Fill, InstId, Op, Ty};
use rustc_hash::FxHashMap;

use super::influence::Dependencies;
use super::run::{Run, pair};
use super::space::Role;
use super::state::{RUN_STEPS, SHORT_RUN_STEPS, Search};
use crate::input::Input;
use crate::outcome::{Ending, Race};

/// Wide, and with no small common multiples.
const STRIDES: [u64; 8] = [4_111, 70_001, 9_007, 150_011, 21_011, 310_019, 43_003, 501_013];
/// In bytes, as a pitch is.
const WIDEST_ELEMENT: u64 = 16;
const BLOCKS_SAMPLED: u64 = 5;
const MAX_SIZES: usize = 8;

/// The runs of well-formed variants, which many races share.
pub type VariantRuns = FxHashMap<Input, Run>;

/// Whether a well-formed input is known to avoid a race.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Avoided {
    Yes,
    No,
    /// The budget ran out before a run that seemed to avoid it had come as far as the witness.
    Unknown,
}

impl Search<'_> {
    fn address_sources(&self, insts: [InstId; 2]) -> [Dependencies; 2] {
        insts.map(|inst| self.influence.of_address(self.kernel.inst(inst)))
    }

    /// The free sizes that the two addresses depend on.
    fn sizes(&self, input: &Input, race: &Race) -> Vec<usize> {
        let (space, [mut sources, other]) = (&self.spaces[input.facts], self.address_sources(pair(race)));
        sources |= other;
        space.vars_of(sources).into_iter().filter(|&var| space.roles[var] == Role::Size).collect()
    }

    /// Whether no choice of input moves either address.
    pub fn is_fixed(&self, input: &Input, race: &Race) -> bool {
        self.sizes(input, race).is_empty() && self.address_sources(pair(race)).iter().all(|sources| !sources.data)
    }

    pub fn is_avoided(&mut self, witness: usize, race: &Race, flow: &Flow, variant_runs: &mut VariantRuns) -> Avoided {
        if self.address_sources(pair(race)).iter().all(|sources| sources.opaque) {
            return Avoided::Yes;
        }
        let by_data = self.address_sources(pair(race)).map(|sources| sources.data);
        if self.rests_on_contents(race, flow, by_data) || self.rests_on_a_short_buffer(witness, race) {
            return Avoided::Yes;
        }
        let launch = &self.runs[witness].input.launch;
        let is_distinct = launch
            .fills
            .values()
            .chain([&launch.fill])
            .all(|fill| matches!(fill, Fill::Rising | Fill::Shuffled | Fill::Spread | Fill::Offsets));
        let mut avoided = Avoided::No;
        for input in self.variants(witness, race, by_data, is_distinct) {
            // Larger sizes bring more blocks, and each must get as far as the witness did.
            let whole =
                (BLOCKS_SAMPLED * self.runs[witness].outcome.steps).clamp(RUN_STEPS, BLOCKS_SAMPLED * RUN_STEPS);
            // A race that stays mostly shows at once.
            for steps in [SHORT_RUN_STEPS, whole] {
                let is_open = |known: &Run| {
                    known.outcome.ending == Ending::OutOfSteps
                        && known.max_steps < steps.min(RUN_STEPS)
                        && known.shows(race).is_none()
                };
                if variant_runs.get(&input).is_none_or(is_open) {
                    let run = self.simulate(input.clone(), steps);
                    variant_runs.insert(input.clone(), run);
                }
            }
            let (before, after) = (&self.runs[witness], &variant_runs[&input]);
            // Repeated indices can also be what opens the path, as in a test for a match.
            let may_leave_path = by_data == [true; 2] && !is_distinct && !self.kernel.is_shared(race.region);
            let same_path =
                may_leave_path || pair(race).iter().all(|&inst| after.visits(inst) >= before.visits(inst).min(2));
            let is_no_worse = after.overruns().is_subset(&before.overruns())
                && after.outcome.uninitialised.is_subset(&before.outcome.uninitialised);
            let is_sound = !after.is_refused() && is_no_worse || may_leave_path;
            if after.shows(race).is_none() && same_path && is_sound {
                let stops_short = after.outcome.ending == Ending::OutOfSteps
                    && [race.first, race.second].iter().any(|access| after.visits(access.inst) < access.iteration);
                if !stops_short {
                    return Avoided::Yes;
                }
                avoided = Avoided::Unknown;
            }
        }
        avoided
    }

    /// Whether the collision needs indices whose rules only the caller knows, and other contents avoid it: those of a
    /// scatter, or the links of a structure that the kernel follows while it changes them.
    fn rests_on_contents(&self, race: &Race, flow: &Flow, by_data: [bool; 2]) -> bool {
        // One statement is several instructions when its function is called twice.
        let [first, second] = pair(race).map(|inst| (self.kernel.location_of(inst), &self.kernel.inst(inst).op));
        let is_scatter = first == second && by_data != [false; 2];
        let avoids = |run: &Run| {
            let ran = |inst| run.visits(inst) > 0;
            let is_reached = if is_scatter { pair(race).into_iter().all(ran) } else { pair(race).into_iter().any(ran) };
            run.is_finished() && is_reached && run.shows(race).is_none()
        };
        (is_scatter || by_data != [false; 2] && self.follows_links(race, flow)) && self.runs.iter().any(avoids)
    }

    /// Whether the sizes are so small that the kernel overruns the buffer, and the race goes with sizes that it fits.
    fn rests_on_a_short_buffer(&self, witness: usize, race: &Race) -> bool {
        let overruns = |run: &Run| run.outcome.out_of_bounds.iter().any(|found| found.region == race.region);
        let avoids = |run: &Run| {
            !overruns(run) && pair(race).iter().all(|&inst| run.visits(inst) > 0) && run.shows(race).is_none()
        };
        !self.kernel.is_shared(race.region) && overruns(&self.runs[witness]) && self.runs.iter().any(avoids)
    }

    /// Whether an address comes out of the very global buffer that it points into.
    fn follows_links(&self, race: &Race, flow: &Flow) -> bool {
        let provenance = flow.provenance();
        pair(race).into_iter().filter(|_| !self.kernel.is_shared(race.region)).any(|access| {
            let access = self.kernel.inst(access);
            let Some(address) = access.op.writes().or(access.op.reads()).map(|at| access.args[at]) else {
                return false;
            };
            let (own, mut found) = (provenance.of(address).only(), false);
            flow.walk([address], |_, inst| {
                found |= matches!(inst.op, Op::Load(..)) && own.is_some() && provenance.of(inst.args[0]).only() == own;
                matches!(inst.op, Op::Pure(_))
            });
            found
        })
    }

    /// Whether the only address that comes from data is a load's, for which repeated indices are no flaw.
    fn is_gather(&self, race: &Race, by_data: [bool; 2]) -> bool {
        pair(race)
            .into_iter()
            .zip(by_data)
            .all(|(inst, by_data)| !by_data || self.kernel.inst(inst).op.writes().is_none())
    }

    fn variants(&self, witness: usize, race: &Race, by_data: [bool; 2], is_distinct: bool) -> Vec<Input> {
        let input = &self.runs[witness].input;
        let (space, sizes) = (&self.spaces[input.facts], self.sizes(input, race));
        let measures = space.vars_of(self.influence.measures);
        let numbers =
            input.launch.args.iter().zip(&self.kernel.params).filter(|(_, param)| matches!(param.ty, Ty::Int(_)));
        let widest = numbers.map(|(&value, _)| value).filter(|&value| value <= 1 << 20).max().unwrap_or(0);
        let mut wide = input.values.clone();
        if !self.kernel.is_shared(race.region) {
            let strides = sizes.iter().filter(|var| !measures.contains(var));
            strides
                .zip(STRIDES.iter().cycle())
                .zip(1..)
                .for_each(|((&var, &stride), rank)| wide[var] = stride + rank * widest * WIDEST_ELEMENT);
        }
        let measured: Vec<usize> =
            sizes.iter().copied().filter(|var| wide[*var] == input.values[*var]).take(MAX_SIZES).collect();
        let extent = (0..3)
            .map(|axis| u64::from(input.launch.grid.0[axis].min(4) * input.launch.block.0[axis]))
            .max()
            .unwrap_or(1);
        let largest = measured.iter().map(|&var| wide[var] & 0xff_ffff).fold(extent, u64::max).next_power_of_two();
        let with = |vars: &[usize], value: u64| {
            let mut values = wide.clone();
            vars.iter().for_each(|&var| values[var] = value);
            values
        };
        let mut all_values = vec![wide.clone(), with(&measured, largest), with(&measured, 16 * largest)];
        // A loop's step is often the size of the block, passed as an argument.
        for &var in &measured {
            let mut values = with(&measured, 16 * largest);
            values[var] = input.launch.block.0[0].into();
            all_values.push(values);
        }
        // A kernel with no bounds checks wants sizes that its tiles divide.
        for (mut values, unit) in
            [(wide.clone(), 1024), (input.values.clone(), 1024), (with(&sizes, largest.max(256)), 1)]
        {
            sizes.iter().for_each(|&var| values[var] = (values[var] & 0xfff_ffff).next_multiple_of(unit));
            all_values.insert(1, values);
        }
        all_values.extend(measured.iter().flat_map(|&var| {
            [
                with(&[var], 4 * largest),
                with(&[var], (largest * largest).min(1 << 20).max(2 * widest).next_power_of_two()),
            ]
        }));

        // A gather from what others write is a race for distinct indices too, unless it takes other blocks:
        // then the caller must be ordering the work by its indices.
        let fills: &[Fill] = match by_data {
            [false, false] => &[],
            _ if by_data == [true; 2] || race.distance == Distance::Grid => {
                &[Fill::Rising, Fill::Spread, Fill::Shuffled]
            }
            _ if is_distinct || self.is_gather(race, by_data) => &[],
            _ => &[Fill::Shuffled],
        };
        let mut inputs: Vec<Input> =
            all_values.into_iter().filter_map(|values| space.input(values, Some(input))).collect();
        let base = inputs.first().unwrap_or(input).clone();
        for &fill in fills.iter().rev() {
            let mut refilled = base.clone();
            (refilled.launch.fill, refilled.launch.fills) = (fill, Default::default());
            inputs.insert(0, refilled);
        }
        if by_data == [true; 2] {
            // Offsets far apart, with lengths and all else small.
            for &buffer in &input.launch.args {
                let cufix_ir::address::Region::Buffer(id) = cufix_ir::address::split(buffer).0 else { continue };
                let mut refilled = base.clone();
                (refilled.launch.fill, refilled.launch.fills) = (Fill::Value(2), [(id, Fill::Spread)].into());
                inputs.push(refilled);
            }
        }
        inputs.retain(|variants| variants != input);
        inputs
    }
}
