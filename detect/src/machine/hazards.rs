//! Describes a finished run's races in the terms of its pipeline.

use std::collections::BTreeSet;

use cufix_ir::address;
use cufix_ir::conflict::Distance;

use super::ledger::Operation;
use super::pages::{LANES_TOGETHER, Stamp, TENSOR_COLUMNS, TENSOR_MEMORY};
use super::shadow::KnownRace;
use super::state::Machine;
use crate::outcome::Race;
use crate::pipeline::{Hazard, Storage};

impl Machine<'_> {
    pub fn races(&self) -> Vec<Race> {
        let described = |known: &KnownRace| Race { hazard: self.hazard(known).map(Box::new), ..known.race.clone() };
        let mut races = Vec::from_iter(self.history.races.iter().map(|(key, known)| (key, described(known))));
        races.sort_by_key(|&(key, ref race)| (race.second.inst, race.first.inst, race.distance, key));
        races.into_iter().map(|(_, race)| race).collect()
    }

    fn hazard(&self, KnownRace { race, stamps, address, owner, .. }: &KnownRace) -> Option<Hazard> {
        let ledger = &self.history.ledger;
        let trackers = stamps.map(|stamp| ledger.tracker(stamp.epoch, stamps[1].epoch));
        let is_remote =
            address::is_shared(*address) && (race.distance == Distance::Grid || *owner != race.second.by.block);
        let storage = match address.checked_sub(TENSOR_MEMORY) {
            Some(at) => Storage::TensorMemory {
                lane: (at / TENSOR_COLUMNS * LANES_TOGETHER) as u32,
                column: (at % TENSOR_COLUMNS) as u32,
            },
            None if *address == 0 => Storage::Registers,
            None => Storage::Memory { block: *owner },
        };
        (is_remote || trackers != [None; 2] || !matches!(storage, Storage::Memory { .. })).then(|| Hazard {
            storage,
            trackers,
            stage: stamps.iter().find_map(|&stamp| self.stage(stamp)),
            released_on: ledger.next_arrival(
                self.history.slot_at(stamps[0].epoch),
                stamps[0].thread(),
                stamps[0].epoch,
            ),
        })
    }

    /// Where the operation's `mbarrier` stands in the row of those that its instruction signals.
    fn stage(&self, stamp: Stamp) -> Option<u32> {
        let (ledger, pc) = (&self.history.ledger, self.history.pc_at(stamp.epoch));
        let barrier = |operation: &Operation| match operation {
            Operation::Signalling(phase, _) => ledger.barriers.get(&phase.barrier).map(|barrier| barrier.address),
            Operation::Queued(..) => None,
        };
        let own = barrier(ledger.operations.get(&stamp.epoch)?)?;
        let alike = ledger.operations.iter().filter(|&(&epoch, _)| self.history.pc_at(epoch) == pc);
        let row = BTreeSet::from_iter(alike.filter_map(|(_, operation)| barrier(operation)));
        (row.len() > 1).then(|| row.range(..own).count() as u32)
    }
}
