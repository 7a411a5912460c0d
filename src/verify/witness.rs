//! Runs an example in the simulator, and says how a claim fails on it. No claim is refuted in any other way.

use std::collections::BTreeSet;

use cufix_detect::{Ending, Input, Observed, Settings};
use cufix_ir::address::{self, Region};
use cufix_ir::provenance::Provenance;
use cufix_ir::{Fill, Kernel, Launch, Op, Place, Special, Terminator, Ty};
use cufix_prove::contract::{Array, Breach, Claim, Concrete, Element, Example, Part, Spec};

use super::case::Case;
use super::elements;

/// Whether the last block runs first, and whether unwritten memory and the order of blocks are perturbed.
const VARIANTS: [(bool, bool); 3] = [(false, false), (true, true), (true, false)];

pub enum Shown {
    /// Races and the like, in the kernel of this side.
    Errors(usize, Vec<cufix_detect::Finding>),
    /// What happens, and where if that is not at the claim itself.
    Breach(String, Option<Place>),
}

pub struct Trial<'a> {
    pub case: &'a Case<'a>,
    example: &'a Example,
    pub launches: Vec<Launch>,
    perturbed: bool,
}

/// What one simulated launch of a case's first kernel came to.
pub struct Run {
    pub ending: Ending,
    pub reached: BTreeSet<Part>,
}

pub fn input(launch: &Launch) -> Input {
    Input { facts: 0, values: Vec::new(), launch: launch.clone(), blocks: Vec::new(), cut_at: None }
}

/// `None` also if the example does not meet the `requires`.
pub fn show(case: &Case, claim: &Claim, example: &Example) -> Option<Shown> {
    VARIANTS.into_iter().find_map(|variant| {
        let trial = Trial::new(case, example, Fill::Zeros, variant)?;
        match claim {
            Claim::Same => trial.difference(),
            _ => (0..case.sides.len()).find_map(|side| trial.failure(side, claim)),
        }
    })
}

pub fn meets_requires(case: &Case, example: &Example) -> bool {
    Trial::new(case, example, Fill::Zeros, VARIANTS[0]).is_some_and(|trial| {
        case.sides
            .iter()
            .enumerate()
            .all(|(side, (contract, _))| trial.run(side, &contract.kernel, |_| Some(())).is_some())
    })
}

pub fn run(case: &Case, example: &Example) -> Option<Run> {
    Some(Trial::new(case, example, Fill::Zeros, VARIANTS[0])?.survey())
}

/// What a launch reaches on plain contents, whether or not they meet the `requires`.
pub fn reachable(launch: &Case) -> BTreeSet<Part> {
    let example = launch.plain_input();
    let trials =
        [Fill::Zeros, Fill::Ones].into_iter().filter_map(|fill| Trial::new(launch, &example, fill, VARIANTS[0]));
    trials.flat_map(|trial| trial.survey().reached).collect()
}

pub fn fails(breach: &Breach) -> String {
    let indices: Vec<String> = breach.indices.iter().map(i64::to_string).collect();
    let at = if indices.is_empty() { String::new() } else { format!(" at index {}", indices.join(", ")) };
    let sides = breach.sides.map(|(ty, sides)| sides.map(|bits| elements::number(ty, bits)));
    format!("fails{at}{}", sides.map(|[a, b]| format!(", comparing {a} with {b}")).unwrap_or_default())
}

pub fn of_launch(launch: &Launch, spec: &Spec) -> Option<u64> {
    match *spec {
        Spec::Param(index) => Some(launch.args[index]),
        Spec::Special(Special::GridDim(axis)) => Some(launch.grid.0[axis].into()),
        Spec::Special(Special::BlockDim(axis)) => Some(launch.block.0[axis].into()),
        _ => None,
    }
}

impl<'a> Trial<'a> {
    fn new(case: &'a Case, example: &'a Example, fill: Fill, (reversed, perturbed): (bool, bool)) -> Option<Trial<'a>> {
        let launches = case.launches(&example.values)?.into_iter().map(|launch| Launch { fill, reversed, ..launch });
        Some(Trial { case, example, launches: launches.collect(), perturbed })
    }

    fn observe<T>(&self, side: usize, kernel: &Kernel, look: impl FnOnce(Observed) -> T) -> T {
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
            let (leaf, memory) = (|spec: &Spec| of_launch(launch, spec), |at, ty, _| Some((seen.before)(at, ty)));
            let is_met = |(_, spec): &(usize, Spec)| matches!(Concrete::new(&leaf, &memory).check(spec), Some(Ok(())));
            contract.requires.iter().all(is_met).then(|| look(&seen))?
        })
    }

    /// How a condition fails at the end of a run, if it does.
    fn breach(&self, side: usize, seen: &Observed, spec: &Spec) -> Option<Breach> {
        let memory = |at, ty, is_old| Some(if is_old { seen.before } else { seen.after }(at, ty));
        Concrete::new(&|spec| of_launch(&self.launches[side], spec), &memory).check(spec)?.err()
    }

    fn survey(&self) -> Run {
        let contract = self.case.sides[0].0;
        self.observe(0, &contract.kernel, |seen| {
            let mut code = Part::of_code(&contract.kernel);
            code.retain(|_, blocks| blocks.iter().any(|block| seen.outcome.visits[block.index()] > 0));
            let claims = Part::of_contract(contract).into_iter();
            let claims = claims.filter(|(_, is_missed)| self.breach(0, &seen, is_missed).is_some());
            let reached = code.into_keys().chain(claims.map(|(part, _)| part)).collect();
            Run { ending: seen.outcome.ending.clone(), reached }
        })
    }

    fn failure(&self, side: usize, claim: &Claim) -> Option<Shown> {
        let (contract, kernel) = (self.case.sides[side].0, &self.case.sides[side].0.kernel);
        match claim {
            Claim::Safe => self.run(side, kernel, |seen| {
                let errors: Vec<_> = seen.exploration.errors().cloned().collect();
                (!errors.is_empty()).then_some(Shown::Errors(side, errors))
            }),
            Claim::Assert(place) => self.run(side, kernel, |seen| {
                let ran =
                    kernel.blocks.iter().zip(&seen.outcome.visits).filter(|(_, visits)| **visits > 0).map(|it| it.0);
                let trap = ran.clone().find(|block| matches!(block.end, Terminator::Trap)).map(|block| block.end_span);
                let assumed =
                    ran.flat_map(|block| &block.insts).filter(|inst| inst.op == Op::Assume).map(|inst| inst.span);
                let culprits: Vec<_> = trap.map_or_else(|| assumed.collect(), |span| vec![span]);
                let is_here = culprits.iter().any(|&span| kernel.spans.place(span) == place);
                (seen.outcome.ending == Ending::Rejected && is_here).then(|| Shown::Breach("fails".to_owned(), None))
            }),
            Claim::Clause(index) => {
                let mut ensures = contract.ensures.iter().filter(|own| own.0 == *index);
                let breach = ensures.find_map(|(_, spec)| {
                    self.run(side, kernel, |seen| {
                        self.breach(side, seen, spec).filter(|_| seen.outcome.ending == Ending::Finished)
                    })
                });
                let breach = breach.map(|breach| Shown::Breach(fails(&breach), None));
                breach
                    .or_else(|| self.invariant(side, contract, *index))
                    .or_else(|| self.protocol(side, contract, *index))
            }
            Claim::Same => None,
        }
    }

    fn difference(&self) -> Option<Shown> {
        let [own, reference] = [0, 1].map(|side| &self.case.sides[side].0.kernel);
        self.run(0, own, |first| {
            self.run(1, reference, |second| {
                let has_ended = [first, second].iter().all(|seen| seen.outcome.ending == Ending::Finished);
                first.touched.iter().chain(&second.touched).filter(|_| has_ended).find_map(|page| {
                    let (Region::Buffer(buffer), _) = address::split(page.start) else { return None };
                    let ty = [0, 1].into_iter().find_map(|side| self.stored_type(side, page.start)).unwrap_or(Ty::I32);
                    let values = |at: u64| [first, second].map(|seen| (seen.after)(at, ty));
                    let mut addresses = page.clone().step_by(ty.bytes() as usize);
                    let at = addresses.find(|&at| !Concrete::are_close(ty, values(at)[0], values(at)[1]))?;
                    let element = Element { array: Array::Buffer(buffer), offset: address::split(at).1, ty, bits: 0 };
                    let ([a, b], name) =
                        (values(at).map(|bits| elements::number(ty, bits)), elements::name(own, &element));
                    Some(Shown::Breach(format!("leaves {a} in `{name}`, where `{}` leaves {b}", reference.name), None))
                })
            })
        })
    }

    /// The type in which a kernel stores to the buffer that holds this address.
    fn stored_type(&self, side: usize, at: u64) -> Option<Ty> {
        let (kernel, args) = (&self.case.sides[side].0.kernel, &self.launches[side].args);
        let provenance = Provenance::new(kernel);
        let is_it = |region: &Region| matches!(region, Region::Buffer(param) if address::split(args[param.0 as usize]).0 == address::split(at).0);
        kernel.insts().find_map(|(_, inst)| match inst.op {
            Op::Store(ty, _) | Op::Atomic(_, ty, ..) => {
                provenance.of(inst.args[0]).known.iter().any(is_it).then_some(ty)
            }
            _ => None,
        })
    }
}
