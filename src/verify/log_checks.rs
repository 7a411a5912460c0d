//! Checks invariants and protocols in the simulator. Both are about the course of a run, so they read its log.

use std::collections::BTreeMap;

use cufix_detect::{Ending, Observed};
use cufix_ir::address::{self, Region};
use cufix_ir::{Dim3, InstId, Kernel, Operand, Space, Special};
use cufix_prove::verify::{Concrete, Contract, Spec, protocols};
use cufix_rewrite::contract::{Protocol, Steps, Use};

use super::instrument::{self, LogEntry, LogPoint};
use super::simulation::{self, Refutation, Simulation};
use crate::render::words;

/// Runs the kernel with logging at `points`, and passes the finished run and its log to `look`.
fn logged<T>(
    simulation: &Simulation,
    side: usize,
    points: &[LogPoint],
    look: impl FnOnce(&Observed, &mut dyn Iterator<Item = LogEntry>) -> Option<T>,
) -> Option<T> {
    let kernel = &simulation.case.sides[side].0.kernel;
    simulation.run(side, &instrument::with_logging(kernel, points), |seen| {
        (seen.outcome.ending == Ending::Finished)
            .then(|| look(seen, &mut instrument::entries(kernel, points, seen.after)))?
    })
}

/// The first iteration in which the invariant of clause `index` fails.
pub fn invariant(simulation: &Simulation, side: usize, contract: &Contract, index: usize) -> Option<Refutation> {
    contract.invariants.iter().filter(|own| own.0 == index).find_map(|(_, block, spec)| {
        let registers = spec.parts().into_iter().filter_map(|part| match part {
            Spec::Register(reg) => Some(Operand::Reg(*reg)),
            _ => None,
        });
        let points = [(InstId { block: *block, index: 0 }, registers.collect::<Vec<_>>())];
        logged(simulation, side, &points, |seen, entries| {
            // The log does not hold memory, so only what never changes can be read.
            let memory = |at, ty, is_old: bool| {
                let is_private = is_private(&contract.kernel, at);
                Some((seen.before)(at, ty)).filter(|&bits| !is_private && (is_old || bits == (seen.after)(at, ty)))
            };
            let mut iterations = BTreeMap::new();
            for entry in entries {
                let iteration =
                    *iterations.entry((entry.block, entry.thread)).and_modify(|iteration| *iteration += 1).or_insert(0);
                let leaf = |spec: &Spec| match *spec {
                    Spec::Register(reg) => Some(entry.values[points[0].1.iter().position(|it| it.reg() == Some(reg))?]),
                    Spec::Special(Special::ThreadIdx(axis)) => Some(entry.thread[axis].into()),
                    Spec::Special(Special::BlockIdx(axis)) => Some(entry.block[axis].into()),
                    _ => simulation::launch_value(&simulation.launches[side], spec),
                };
                if let Err(failing) = Concrete::new(&leaf, &memory).check(spec)? {
                    let (thread, block, fails) =
                        (Dim3(entry.thread), Dim3(entry.block), simulation::describe_case(&failing));
                    let iterations = words::counted(iteration, "iteration");
                    let what = format!("after {iterations} of thread ({thread}) in block ({block}) it {fails}");
                    return Some(Refutation::Failure(what, None));
                }
            }
            None
        })
    })
}

/// The first step at which a block breaks the protocol of clause `index`.
pub fn protocol(simulation: &Simulation, side: usize, contract: &Contract, index: usize) -> Option<Refutation> {
    contract.protocols.iter().filter(|own| own.0 == index).find_map(|(_, array, protocol)| {
        let (events, name) = (protocols::events(&contract.kernel, *array), &protocol.array);
        let points: Vec<LogPoint> =
            events.iter().map(|event| (event.inst, event.address.into_iter().collect())).collect();
        logged(simulation, side, &points, |_, entries| {
            let mut blocks: BTreeMap<[u32; 3], Steps> = BTreeMap::new();
            let is_of_array =
                |entry: &LogEntry| entry.values.iter().all(|&at| address::split(at).0 == Region::Object(*array));
            for entry in entries.filter(is_of_array) {
                let (event, now) = (events[entry.point], blocks.entry(entry.block).or_insert(Protocol::START));
                *now = protocol.after(*now, event.step);
                if *now == 0 {
                    let (place, verb) = (
                        contract.kernel.location_of(event.inst),
                        if event.step == Use::Read { "reads" } else { "writes" },
                    );
                    return Some(Refutation::Failure(
                        format!("block ({}) {verb} `{name}` out of turn", Dim3(entry.block)),
                        Some(place.clone()),
                    ));
                }
            }
            let (block, _) = blocks.into_iter().find(|(_, now)| !protocol.may_end(*now))?;
            Some(Refutation::Failure(format!("block ({}) ends before the protocol does", Dim3(block)), None))
        })
    })
}

/// Whether the address is in a block's or a thread's own memory, which is gone when the run ends.
fn is_private(kernel: &Kernel, at: u64) -> bool {
    let Region::Object(id) = address::split(at).0 else { return false };
    kernel.objects.get(id.0 as usize).is_none_or(|object| matches!(object.space, Space::Shared | Space::Local))
}
