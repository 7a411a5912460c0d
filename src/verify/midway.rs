//! Shows an invariant or a protocol to fail. Both speak of what happens during a run, so the run is recorded.

use std::collections::BTreeMap;

use cufix_detect::{Ending, Observed};
use cufix_ir::address::{self, Region};
use cufix_ir::{Dim3, InstId, Operand, Space, Special};
use cufix_prove::contract::{Concrete, Contract, Spec, protocols};
use cufix_rewrite::contract::{Protocol, Steps, Use};

use super::record::{self, Entry, Point};
use super::witness::{Shown, Trial, fails, of_launch};

impl Trial<'_> {
    /// Gives the entries of the log to `look`, with the run.
    fn logged<T>(
        &self,
        side: usize,
        points: &[Point],
        look: impl FnOnce(&Observed, &mut dyn Iterator<Item = Entry>) -> Option<T>,
    ) -> Option<T> {
        let kernel = &self.case.sides[side].0.kernel;
        self.run(side, &record::recording(kernel, points), |seen| {
            (seen.outcome.ending == Ending::Finished)
                .then(|| look(seen, &mut record::entries(kernel, points, seen.after)))?
        })
    }

    pub fn invariant(&self, side: usize, contract: &Contract, index: usize) -> Option<Shown> {
        contract.invariants.iter().filter(|own| own.0 == index).find_map(|(_, block, spec)| {
            let registers = spec.parts().into_iter().filter_map(|it| if let Spec::Register(reg) = it { Some(Operand::Reg(*reg)) } else { None });
            let points = [(InstId { block: *block, index: 0 }, registers.collect::<Vec<_>>())];
            self.logged(side, &points, |seen, entries| {
                // The log does not hold memory, so only what never changes can be read.
                let memory = |at, ty, is_old: bool| {
                    let is_private = matches!(address::split(at).0, Region::Object(id)
                        if contract.kernel.objects.get(id.0 as usize).is_none_or(|it| matches!(it.space, Space::Shared | Space::Local)));
                    Some((seen.before)(at, ty)).filter(|&bits| !is_private && (is_old || bits == (seen.after)(at, ty)))
                };
                let mut rounds = BTreeMap::new();
                for entry in entries {
                    let round = *rounds.entry((entry.block, entry.thread)).and_modify(|round| *round += 1).or_insert(0);
                    let leaf = |spec: &Spec| match *spec {
                        Spec::Register(reg) => Some(entry.values[points[0].1.iter().position(|it| it.reg() == Some(reg))?]),
                        Spec::Special(Special::ThreadIdx(axis)) => Some(entry.thread[axis].into()),
                        Spec::Special(Special::BlockIdx(axis)) => Some(entry.block[axis].into()),
                        _ => of_launch(&self.launches[side], spec),
                    };
                    if let Err(breach) = Concrete::new(&leaf, &memory).check(spec)? {
                        let (thread, block, fails) = (Dim3(entry.thread), Dim3(entry.block), fails(&breach));
                        let rounds = crate::render::counted(round, "round");
                        return Some(Shown::Breach(format!("after {rounds} of thread ({thread}) in block ({block}) it {fails}"), None));
                    }
                }
                None
            })
        })
    }

    pub fn protocol(&self, side: usize, contract: &Contract, index: usize) -> Option<Shown> {
        contract.protocols.iter().filter(|own| own.0 == index).find_map(|(_, array, protocol)| {
            let (events, name) = (protocols::events(&contract.kernel, *array), &protocol.array);
            let points: Vec<Point> =
                events.iter().map(|event| (event.inst, event.address.into_iter().collect())).collect();
            self.logged(side, &points, |_, entries| {
                let mut blocks: BTreeMap<[u32; 3], Steps> = BTreeMap::new();
                let is_of_array =
                    |entry: &Entry| entry.values.iter().all(|&at| address::split(at).0 == Region::Object(*array));
                for entry in entries.filter(is_of_array) {
                    let (event, now) = (events[entry.point], blocks.entry(entry.block).or_insert(Protocol::START));
                    *now = protocol.after(*now, event.step);
                    if *now == 0 {
                        let (place, verb) = (
                            contract.kernel.place_of(event.inst),
                            if event.step == Use::Read { "reads" } else { "writes" },
                        );
                        return Some(Shown::Breach(
                            format!("block ({}) {verb} `{name}` out of turn", Dim3(entry.block)),
                            Some(place.clone()),
                        ));
                    }
                }
                let (block, _) = blocks.into_iter().find(|(_, now)| !protocol.may_end(*now))?;
                Some(Shown::Breach(format!("block ({}) ends before the protocol does", Dim3(block)), None))
            })
        })
    }
}
