//! One concrete input of a case, ready to run in the simulator.

use cufix_detect::{Input, Observed, Settings};
use cufix_ir::{Fill, Kernel, Launch, Location, Special};
use cufix_prove::verify::{Concrete, Example, FailingCase, Spec};

use super::case::Case;
use super::elements;

/// How a simulation shows that an obligation fails.
pub enum Refutation {
    /// Races and the like, in the kernel of this side.
    Errors(usize, Vec<cufix_detect::Finding>),
    /// What happens, and where if that is not at the claim itself.
    Failure(String, Option<Location>),
}

pub struct Simulation<'a> {
    pub case: &'a Case<'a>,
    example: &'a Example,
    pub launches: Vec<Launch>,
    perturbed: bool,
}

pub fn input(launch: &Launch) -> Input {
    Input { facts: 0, values: Vec::new(), launch: launch.clone(), blocks: Vec::new(), cut_at: None }
}

/// As in `fails at index 3, comparing 1 with 2`.
pub fn describe_case(failing: &FailingCase) -> String {
    let indices: Vec<String> = failing.indices.iter().map(i64::to_string).collect();
    let at = if indices.is_empty() { String::new() } else { format!(" at index {}", indices.join(", ")) };
    let sides = failing.sides.map(|(ty, sides)| sides.map(|bits| elements::number(ty, bits)));
    format!("fails{at}{}", sides.map(|[a, b]| format!(", comparing {a} with {b}")).unwrap_or_default())
}

/// The value of a parameter or a dimension in a condition.
pub fn launch_value(launch: &Launch, spec: &Spec) -> Option<u64> {
    match *spec {
        Spec::Param(index) => Some(launch.args[index]),
        Spec::Special(Special::GridDim(axis)) => Some(launch.grid.0[axis].into()),
        Spec::Special(Special::BlockDim(axis)) => Some(launch.block.0[axis].into()),
        _ => None,
    }
}

impl<'a> Simulation<'a> {
    pub fn new(
        case: &'a Case,
        example: &'a Example,
        fill: Fill,
        (reversed, perturbed): (bool, bool),
    ) -> Option<Simulation<'a>> {
        let launches = case.launches(&example.values)?.into_iter().map(|launch| Launch { fill, reversed, ..launch });
        Some(Simulation { case, example, launches: launches.collect(), perturbed })
    }

    pub fn observe<T>(&self, side: usize, kernel: &Kernel, look: impl FnOnce(Observed) -> T) -> T {
        let contents =
            self.example.elements.iter().filter_map(|it| Some((elements::address_of(kernel, it)?, it.ty, it.bits)));
        let (input, contents) = (input(&self.launches[side]), contents.collect::<Vec<_>>());
        let settings = Settings { blocks: cufix_detect::Blocks::All, ..Settings::for_input(&input, false) };
        cufix_detect::observe(kernel, (&input, &contents), &settings, self.perturbed, look)
    }

    /// Runs `kernel`, which is that of the side or a recording copy. `None` if the `requires` are not met.
    pub fn run<T>(&self, side: usize, kernel: &Kernel, look: impl FnOnce(&Observed) -> Option<T>) -> Option<T> {
        let (contract, launch) = (self.case.sides[side].0, &self.launches[side]);
        self.observe(side, kernel, |seen| {
            let (leaf, memory) = (|spec: &Spec| launch_value(launch, spec), |at, ty, _| Some((seen.before)(at, ty)));
            let is_met = |(_, spec): &(usize, Spec)| matches!(Concrete::new(&leaf, &memory).check(spec), Some(Ok(())));
            contract.requires.iter().all(is_met).then(|| look(&seen))?
        })
    }

    /// How a condition fails at the end of a run, if it does.
    pub fn failing_case(&self, side: usize, seen: &Observed, spec: &Spec) -> Option<FailingCase> {
        let memory = |at, ty, is_old| Some(if is_old { seen.before } else { seen.after }(at, ty));
        Concrete::new(&|spec| launch_value(&self.launches[side], spec), &memory).check(spec)?.err()
    }
}
