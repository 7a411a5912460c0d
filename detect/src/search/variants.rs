//! Inputs that differ from a witness in being more like what callers pass.

use cufix_ir::address::{self, Region};
use cufix_ir::conflict::Distance;
use cufix_ir::{Fill, Ty};

use super::influence::Dependencies;
use super::space::Role;
use super::state::Search;
use super::suspect::Suspect;
use crate::input::Input;
use crate::precondition::Precondition;

/// Wide, and with no small common multiples.
const STRIDES: [u64; 8] = [4_111, 70_001, 9_007, 150_011, 21_011, 310_019, 43_003, 501_013];
/// In bytes, as a pitch is.
const WIDEST_ELEMENT: u64 = 16;
const MAX_SIZES: usize = 8;
/// A smaller stride is more likely that of a vector's lanes than of rows that an index picks from.
const LEAST_INDEX_RANGE: u64 = 10;

pub struct Variant {
    pub input: Input,
    /// What it has that the witness lacks.
    pub precondition: Precondition,
}

pub fn has_distinct_contents(input: &Input) -> bool {
    let mut fills = input.launch.fills.values().chain([&input.launch.fill]);
    fills.all(|fill| matches!(fill, Fill::Rising | Fill::Shuffled | Fill::Spread | Fill::Offsets))
}

fn refilled(input: &Input, fill: Fill) -> Input {
    let mut input = input.clone();
    (input.launch.fill, input.launch.fills) = (fill, Default::default());
    input
}

/// A count of zero skips the barrier in its loop. Offsets that leave a row empty are well-formed, and stay so here.
fn counts_of_one(witness: &Input, suspect: &Suspect) -> impl Iterator<Item = Variant> {
    suspect.counts_between().into_iter().filter_map(|region| {
        let (Region::Buffer(id), mut input) = (region, witness.clone()) else { return None };
        input.launch.fills.insert(id, Fill::Ones);
        Some(Variant { input, precondition: Precondition::PositiveCounts(region) })
    })
}

impl Search<'_> {
    /// The free sizes that the two addresses depend on.
    pub fn sizes(&self, input: &Input, suspect: &Suspect) -> Vec<usize> {
        let space = &self.spaces[input.facts];
        space.vars_of(suspect.all_sources()).into_iter().filter(|&var| space.roles[var] == Role::Size).collect()
    }

    /// The likeliest to avoid the race come first. Empty if no choice of input bears on it.
    pub fn variants(&self, witness: &Input, suspect: &Suspect) -> Vec<Variant> {
        let values = [self.wider_layouts(witness, suspect), self.shorter_rows(witness, suspect)].concat();
        let layouts = values.into_iter().filter_map(|values| self.nearest_allowed(values, witness));
        let layouts = Vec::from_iter(layouts);
        let base = layouts.first().unwrap_or(witness);
        let mut variants = self.zeroed_counters(witness);
        variants.extend(counts_of_one(witness, suspect));
        variants.extend(self.other_indices(witness, base, suspect));
        let precondition = self.sizes_agree(suspect);
        variants
            .extend(layouts.iter().map(|input| Variant { input: input.clone(), precondition: precondition.clone() }));
        variants.retain(|variant| variant.input != *witness);
        variants
    }

    /// Where the host's conditions cap a size, what has grown beyond the witness is halved until they hold.
    fn nearest_allowed(&self, values: Vec<u64>, witness: &Input) -> Option<Input> {
        let halved = |values: &Vec<u64>| {
            let pairs = values.iter().zip(&witness.values);
            let next = Vec::from_iter(pairs.map(|(&new, &old)| if new / 2 > old { new / 2 } else { new }));
            (next != *values).then_some(next)
        };
        std::iter::successors(Some(values), halved).find_map(|it| self.spaces[witness.facts].input(it, Some(witness)))
    }

    pub fn sizes_agree(&self, suspect: &Suspect) -> Precondition {
        Precondition::SizesAgree(self.integer_params(suspect.all_sources()))
    }

    /// The integer parameters among `sources`.
    pub fn integer_params(&self, sources: Dependencies) -> Vec<usize> {
        let is_wanted = |&at: &usize| sources.has(at) && matches!(self.kernel.params[at].ty, Ty::Int(9..));
        (0..self.kernel.params.len()).filter(is_wanted).collect()
    }

    /// With each size that is only a stride or an offset far greater than any other.
    pub fn with_wide_strides(&self, input: &Input, suspect: &Suspect) -> Vec<u64> {
        let space = &self.spaces[input.facts];
        let (mut values, measures) = (input.values.clone(), space.vars_of(self.influence.measures));
        let strides = self.sizes(input, suspect).into_iter().filter(|var| !measures.contains(var));
        let strides = strides.filter(|_| !suspect.is_in_shared_memory());
        // The host divides a stride in bytes by the size of an element, which may be unknown too.
        let (divisors, strides): (Vec<usize>, Vec<usize>) = strides.partition(|&var| space.is_divisor(var));
        divisors.into_iter().for_each(|var| values[var] = 1);
        for ((var, &stride), rank) in strides.into_iter().zip(STRIDES.iter().cycle()).zip(1..) {
            values[var] = stride + rank * self.widest_argument(input) * WIDEST_ELEMENT;
        }
        values
    }

    fn widest_argument(&self, input: &Input) -> u64 {
        let numbers = input.launch.args.iter().zip(&self.kernel.params).filter(|(_, it)| matches!(it.ty, Ty::Int(_)));
        numbers.map(|(&value, _)| value).filter(|&value| value <= 1 << 20).max().unwrap_or(0)
    }

    /// Padded rows, sizes that are equal, and sizes that tiles divide.
    fn wider_layouts(&self, input: &Input, suspect: &Suspect) -> Vec<Vec<u64>> {
        let (sizes, wide) = (self.sizes(input, suspect), self.with_wide_strides(input, suspect));
        let measured =
            Vec::from_iter(sizes.iter().copied().filter(|&var| wide[var] == input.values[var]).take(MAX_SIZES));
        let extents = (0..3).map(|axis| u64::from(input.launch.grid.0[axis].min(4) * input.launch.block.0[axis]));
        let largest =
            measured.iter().map(|&var| wide[var] & 0xff_ffff).chain(extents).max().unwrap_or(1).next_power_of_two();
        let with = |vars: &[usize], value: u64| {
            let mut values = wide.clone();
            vars.iter().for_each(|&var| values[var] = value);
            values
        };
        let mut all = vec![wide.clone()];
        // A kernel with no bounds checks wants sizes that its tiles divide.
        for (mut values, unit) in
            [(with(&sizes, largest.max(256)), 1), (input.values.clone(), 1024), (wide.clone(), 1024)]
        {
            sizes.iter().for_each(|&var| values[var] = (values[var] & 0xfff_ffff).next_multiple_of(unit));
            all.push(values);
        }
        all.extend([with(&measured, largest), with(&measured, 16 * largest)]);
        // A loop's step is often the size of the block, passed as an argument.
        for &var in &measured {
            let mut values = with(&measured, 16 * largest);
            values[var] = input.launch.block.0[0].into();
            all.push(values);
        }
        // One size may have to hold the product of two others.
        let product = (largest * largest).min(1 << 20).max(2 * self.widest_argument(input)).next_power_of_two();
        all.extend(measured.iter().flat_map(|&var| [with(&[var], 4 * largest), with(&[var], product)]));
        all
    }

    /// Where one thread's loop runs on into another's row: smaller values for the sizes that end loops.
    fn shorter_rows(&self, input: &Input, suspect: &Suspect) -> Vec<Vec<u64>> {
        if !suspect.is_self_collision() || suspect.race.first.iteration == suspect.race.second.iteration {
            return Vec::new();
        }
        let (space, strides) = (&self.spaces[input.facts], self.sizes(input, suspect));
        let is_limit = |var: &usize| space.roles[*var] == Role::Size && !strides.contains(var);
        let limits = Vec::from_iter(space.vars_of(self.influence.control).into_iter().filter(is_limit).take(MAX_SIZES));
        let lengths = [2 * u64::from(input.launch.block.0[0]), 2];
        let each = limits.into_iter().flat_map(|var| lengths.map(|length| (var, length)));
        let shortened = each.filter(|&(var, length)| length < input.values[var]).map(|(var, length)| {
            let mut values = input.values.clone();
            values[var] = length;
            values
        });
        shortened.collect()
    }

    /// The buffers that atomics count in start at zero, unless the search has filled them with something else.
    fn zeroed_counters(&self, witness: &Input) -> Vec<Variant> {
        let counters = &self.influence.counters;
        let is_filled_counter =
            |id: &address::BufferId, fill: &Fill| *fill != Fill::Zeros && counters.contains(&Region::Buffer(*id));
        let Some((&first, _)) = witness.launch.fills.iter().find(|(id, fill)| is_filled_counter(id, fill)) else {
            return Vec::new();
        };
        let mut input = witness.clone();
        input.launch.fills.retain(|id, fill| !is_filled_counter(id, fill));
        vec![Variant { input, precondition: Precondition::StartsAtZero(Region::Buffer(first)) }]
    }

    /// Indices that are distinct, in range, or far apart. `base` is the witness with wide strides.
    fn other_indices(&self, witness: &Input, base: &Input, suspect: &Suspect) -> Vec<Variant> {
        let (by_data, buffer) = (suspect.by_data(), suspect.index_buffers().first().copied());
        let with = |fills: &[Fill], precondition: Precondition| {
            Vec::from_iter(
                fills.iter().map(|&fill| Variant { input: refilled(base, fill), precondition: precondition.clone() }),
            )
        };
        // A gather from what others write is a race for distinct indices too, unless it takes other blocks:
        // then the caller must be ordering the work by its indices.
        let distinct: &[Fill] = match by_data {
            [false, false] if suspect.stores_a_match() => {
                return with(&[Fill::Rising, Fill::Shuffled], Precondition::OneMatch);
            }
            [false, false] => return Vec::new(),
            _ if by_data == [true; 2] || suspect.race.distance == Distance::Grid => {
                &[Fill::Rising, Fill::Spread, Fill::Shuffled]
            }
            _ if has_distinct_contents(witness) || suspect.is_gather() => &[],
            _ => &[Fill::Shuffled],
        };
        let mut variants = with(distinct, Precondition::DistinctIndices(buffer));
        // An index that is added to the start of a row must stay within that row.
        let is_stride = |&at: &usize| (0..2).any(|side| by_data[side] && suspect.sources[side].has(at));
        let strides =
            self.integer_params(suspect.all_sources()).into_iter().filter(is_stride).map(|at| witness.launch.args[at]);
        for stride in
            strides.chain(suspect.constant_strides(by_data)).filter(|it| (LEAST_INDEX_RANGE..1 << 19).contains(it))
        {
            let input = refilled(witness, Fill::Below(stride as u32));
            variants.push(Variant { input, precondition: Precondition::IndicesInRange(buffer) });
        }
        if suspect.follows_structure() {
            variants.extend(with(&[Fill::Zeros], Precondition::Structure(buffer)));
        }
        // Offsets far apart, with lengths and all else small.
        for &argument in witness.launch.args.iter().filter(|_| by_data == [true; 2]) {
            let Region::Buffer(id) = address::split(argument).0 else { continue };
            let mut input = refilled(base, Fill::Value(2));
            input.launch.fills.insert(id, Fill::Spread);
            variants.push(Variant { input, precondition: Precondition::RisingOffsets(Region::Buffer(id)) });
        }
        variants
    }
}
