//! The simulator, its shadow memory, and the search for inputs. Nothing here touches a file.
//!
//! [`simulate`] runs one launch. [`search`] tries many, and decides what is an error and what a note.
//! A barrier is tried at a site by changing that `Site` instruction in a copy of the kernel.

mod finding;
mod machine;
mod observe;
mod outcome;
mod released;
mod search;

use cufix_ir::address::Region;
pub use cufix_ir::conflict::Distance;
use cufix_ir::{Kernel, Launch};
pub use finding::{Evidence, Exploration, Finding, Input, Rule};
use machine::{Machine, Program, Trace};
pub use machine::{Touched, sample};
pub use observe::{Memory, Observed, observe};
pub use outcome::{
    Absence, Access, AccessKind, Divergence, Ending, OutOfBounds, Outcome, Passes, Race, Separation, ThreadId,
};
#[allow(deprecated)]
pub use released::Reach;
pub use search::{search, try_suggestions};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocks {
    All,
    /// The first, the last, neighbours on each axis, and these.
    Sample(Vec<u64>),
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub blocks: Blocks,
    /// Instructions, each weighted by the lanes that run it.
    pub max_steps: u64,
    pub strict: bool,
}

impl Settings {
    /// The most that the search spends on one input.
    const SEARCH_STEPS: u64 = 600_000_000;

    /// As the search ran this input.
    pub fn for_input(input: &Input, strict: bool) -> Settings {
        // Markers and new barriers take steps of their own.
        let max_steps = input.cut_at.map_or(Settings::SEARCH_STEPS, |steps| steps + steps / 2);
        Settings { blocks: Blocks::Sample(input.blocks.clone()), max_steps, strict }
    }

    /// Every block, with a budget that only an endless kernel spends.
    pub fn whole_grid(strict: bool) -> Settings {
        Settings { blocks: Blocks::All, max_steps: 50_000_000_000, strict }
    }
}

pub fn simulate(kernel: &Kernel, launch: &Launch, settings: &Settings) -> Outcome {
    Machine::new(&Program::new(kernel), launch, settings, false).run()
}

/// Runs an input, and lists the accesses that two of its blocks make to one region, or to all.
pub fn trace(kernel: &Kernel, input: &Input, blocks: [u64; 2], region: Option<Region>) -> (Outcome, Vec<Touched>) {
    let (program, settings) = (Program::new(kernel), Settings::for_input(input, false));
    let mut machine = Machine::new(&program, &input.launch, &settings, false);
    machine.trace = Some(Trace { blocks, region, touches: Vec::new() });
    (machine.run(), machine.trace.map(|trace| trace.touches).unwrap_or_default())
}

/// The findings of exactly one launch, with no search and no judgement of whether its input is well-formed.
pub fn replay(kernel: &Kernel, input: &Input, settings: &Settings) -> Exploration {
    search::findings_of(kernel, input, &simulate(kernel, &input.launch, settings), settings.strict)
}

/// Whether `patched` leaves global memory as the lockstep run of `original` does. The error says where not.
pub fn same_results(original: &Kernel, patched: &Kernel, input: &Input) -> Result<(), String> {
    let (settings, programs) = (Settings::for_input(input, false), [original, patched].map(Program::new));
    let run = |program, perturbed| {
        let mut machine = Machine::new(program, &input.launch, &settings, perturbed);
        (machine.run().ending, machine)
    };
    let ((ending, before), (new_ending, after)) = (run(&programs[0], false), run(&programs[1], false));
    if ending != Ending::Finished || new_ending == Ending::OutOfSteps {
        return Ok(());
    } else if new_ending != Ending::Finished {
        return Err("the kernel no longer runs to its end".to_owned());
    } else if machine::difference(&before, &before, &after).is_none() {
        return Ok(());
    }
    let Some((region, offset)) = machine::difference(&before, &run(&programs[0], true).1, &after) else {
        return Ok(());
    };
    let name = match region {
        Region::Object(id) => Some(&original.object(id).name),
        Region::Buffer(id) => original.params.get(id.0 as usize).map(|param| &param.name),
        Region::Nowhere => None,
    };
    Err(format!(
        "byte {offset} of {} ends with another value",
        name.map_or("a buffer".to_owned(), |name| format!("`{name}`"))
    ))
}

#[derive(Clone, Debug, Default)]
pub struct SearchOptions {
    pub seed: u64,
    pub strict: bool,
    /// Tried first: inputs kept from another compile of the kernel, or the solver's models.
    pub inputs: Vec<Input>,
    /// Try `inputs` and nothing else, but for what it takes to tell an error from a note.
    pub only_given: bool,
}
