//! Confirms the solver's counterexamples in the simulator. Nothing is reported as refuted in any other way.

use std::collections::BTreeSet;

use cufix_detect::Ending;
use cufix_ir::address::{self, Region};
use cufix_ir::provenance::Provenance;
use cufix_ir::{Fill, Op, Terminator, Ty};
use cufix_prove::verify::{Array, Claim, Concrete, CoverPoint, Element, Example};

use super::case::Case;
use super::simulation::{self, Refutation, Simulation};
use super::{elements, log_checks};

/// Whether the last block runs first, and whether unwritten memory and the order of blocks are perturbed.
const VARIANTS: [(bool, bool); 3] = [(false, false), (true, true), (true, false)];

/// How one simulated launch of a case's first kernel ended, and which parts it reached.
pub struct RunSummary {
    pub ending: Ending,
    pub reached: BTreeSet<CoverPoint>,
}

/// How the claim fails on the counterexample. `None` if it holds there, or if the input does not meet the `requires`.
pub fn confirm(case: &Case, claim: &Claim, example: &Example) -> Option<Refutation> {
    VARIANTS.into_iter().find_map(|variant| {
        let simulation = Simulation::new(case, example, Fill::Zeros, variant)?;
        match claim {
            Claim::Same => difference(&simulation),
            _ => (0..case.sides.len()).find_map(|side| failure(&simulation, side, claim)),
        }
    })
}

pub fn meets_requires(case: &Case, example: &Example) -> bool {
    Simulation::new(case, example, Fill::Zeros, VARIANTS[0]).is_some_and(|simulation| {
        case.sides
            .iter()
            .enumerate()
            .all(|(side, (contract, _))| simulation.run(side, &contract.kernel, |_| Some(())).is_some())
    })
}

pub fn run(case: &Case, example: &Example) -> Option<RunSummary> {
    Some(summary(&Simulation::new(case, example, Fill::Zeros, VARIANTS[0])?))
}

/// What a launch reaches on plain contents, whether or not they meet the `requires`.
pub fn reachable(launch: &Case) -> BTreeSet<CoverPoint> {
    let example = launch.plain_input();
    let simulations =
        [Fill::Zeros, Fill::Ones].into_iter().filter_map(|fill| Simulation::new(launch, &example, fill, VARIANTS[0]));
    simulations.flat_map(|simulation| summary(&simulation).reached).collect()
}

fn summary(simulation: &Simulation) -> RunSummary {
    let contract = simulation.case.sides[0].0;
    simulation.observe(0, &contract.kernel, |seen| {
        let mut code = CoverPoint::of_code(&contract.kernel);
        code.retain(|_, blocks| blocks.iter().any(|block| seen.outcome.visits[block.index()] > 0));
        let claims = CoverPoint::of_contract(contract).into_iter();
        let claims = claims.filter(|(_, is_missed)| simulation.failing_case(0, &seen, is_missed).is_some());
        let reached = code.into_keys().chain(claims.map(|(part, _)| part)).collect();
        RunSummary { ending: seen.outcome.ending.clone(), reached }
    })
}

/// How one side of the case breaks the claim, if it does.
fn failure(simulation: &Simulation, side: usize, claim: &Claim) -> Option<Refutation> {
    let (contract, kernel) = (simulation.case.sides[side].0, &simulation.case.sides[side].0.kernel);
    match claim {
        Claim::Safe => simulation.run(side, kernel, |seen| {
            let errors: Vec<_> = seen.exploration.errors().cloned().collect();
            (!errors.is_empty()).then_some(Refutation::Errors(side, errors))
        }),
        Claim::Assert(place) => simulation.run(side, kernel, |seen| {
            let ran = kernel.blocks.iter().zip(&seen.outcome.visits).filter(|(_, visits)| **visits > 0).map(|it| it.0);
            let trap = ran.clone().find(|block| matches!(block.end, Terminator::Trap)).map(|block| block.end_span);
            let assumed = ran.flat_map(|block| &block.insts).filter(|inst| inst.op == Op::Assume).map(|inst| inst.span);
            let failing: Vec<_> = trap.map_or_else(|| assumed.collect(), |span| vec![span]);
            let is_here = failing.iter().any(|&span| kernel.spans.location(span) == place);
            (seen.outcome.ending == Ending::Rejected && is_here).then(|| Refutation::Failure("fails".to_owned(), None))
        }),
        Claim::Clause(index) => {
            let mut ensures = contract.ensures.iter().filter(|own| own.0 == *index);
            let failing = ensures.find_map(|(_, spec)| {
                simulation.run(side, kernel, |seen| {
                    simulation.failing_case(side, seen, spec).filter(|_| seen.outcome.ending == Ending::Finished)
                })
            });
            let failing = failing.map(|failing| Refutation::Failure(simulation::describe_case(&failing), None));
            failing
                .or_else(|| log_checks::invariant(simulation, side, contract, *index))
                .or_else(|| log_checks::protocol(simulation, side, contract, *index))
        }
        Claim::Same => None,
    }
}

/// The first element that the two kernels of the case leave different.
fn difference(simulation: &Simulation) -> Option<Refutation> {
    let [own, reference] = [0, 1].map(|side| &simulation.case.sides[side].0.kernel);
    simulation.run(0, own, |first| {
        simulation.run(1, reference, |second| {
            let has_ended = [first, second].iter().all(|seen| seen.outcome.ending == Ending::Finished);
            first.touched.iter().chain(&second.touched).filter(|_| has_ended).find_map(|page| {
                let (Region::Buffer(buffer), _) = address::split(page.start) else { return None };
                let ty =
                    [0, 1].into_iter().find_map(|side| stored_type(simulation, side, page.start)).unwrap_or(Ty::I32);
                let values = |at: u64| [first, second].map(|seen| (seen.after)(at, ty));
                let mut addresses = page.clone().step_by(ty.bytes() as usize);
                let at = addresses.find(|&at| !Concrete::are_close(ty, values(at)[0], values(at)[1]))?;
                let element = Element { array: Array::Buffer(buffer), offset: address::split(at).1, ty, bits: 0 };
                let ([a, b], name) = (values(at).map(|bits| elements::number(ty, bits)), elements::name(own, &element));
                Some(Refutation::Failure(
                    format!("leaves {a} in `{name}`, where `{}` leaves {b}", reference.name),
                    None,
                ))
            })
        })
    })
}

/// The type in which a kernel stores to the buffer that holds this address.
fn stored_type(simulation: &Simulation, side: usize, at: u64) -> Option<Ty> {
    let (kernel, args) = (&simulation.case.sides[side].0.kernel, &simulation.launches[side].args);
    let provenance = Provenance::new(kernel);
    let buffer_of = |address| address::split(address).0;
    let is_it =
        |region: &Region| matches!(region, Region::Buffer(id) if buffer_of(args[id.0 as usize]) == buffer_of(at));
    kernel.insts().find_map(|(_, inst)| match inst.op {
        Op::Store(ty, _) | Op::Atomic(_, ty, ..) => provenance.of(inst.args[0]).known.iter().any(is_it).then_some(ty),
        _ => None,
    })
}
