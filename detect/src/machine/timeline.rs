//! Records what each warp group waits for and has in flight, for a picture of one launch.

use super::aligned::{WARP_GROUP, units};
use super::happens_before::Channel;
use super::lanes::Lanes;
use super::ledger::PhaseId;
use super::state::Executor;
use crate::pipeline::{Activity, Doing};

const MOST_ACTIVITIES: usize = 20_000;

impl Executor<'_, '_> {
    pub fn note_activity(&mut self, doing: Doing, lanes: Lanes, phase: Option<PhaseId>) {
        let (start, inst, machine) = (self.machine.history.now(), self.machine.running(), &mut *self.machine);
        let Some(timeline) = machine.timeline.as_mut() else { return };
        if !machine.cluster.blocks.contains(&timeline.block) || timeline.activities.len() >= MOST_ACTIVITIES {
            return;
        }
        let barrier = phase.map(|phase| machine.history.ledger.described(phase));
        for (_, unit) in units(lanes, WARP_GROUP) {
            let by = self.block.thread_id(unit.first().unwrap_or(0));
            let activity =
                Activity { inst, by, doing, start, end: (doing == Doing::Arriving).then_some(start), barrier };
            let goes_on = |&at: &usize| is_same_wait(&timeline.activities[at], &activity);
            if !timeline.open.iter().any(goes_on) {
                timeline.open.extend(activity.end.is_none().then_some(timeline.activities.len()));
                timeline.activities.push(activity);
            }
        }
    }

    /// These threads have passed a wait, at this `mbarrier` or for a queue.
    pub fn end_wait(&mut self, lanes: Lanes, barrier: Option<Channel>) {
        let (now, inst, ledger) = (self.machine.history.now(), self.machine.running(), &self.machine.history.ledger);
        self.block.clocks.last_wait = now;
        let Some(timeline) = self.machine.timeline.as_mut() else { return };
        let barrier = barrier.map(|barrier| ledger.described(PhaseId { barrier, number: 0 }));
        for thread in units(lanes, WARP_GROUP).filter_map(|(_, unit)| unit.first()) {
            let by = self.block.thread_id(thread);
            let passed = Activity { inst, by, doing: Doing::Waiting, start: now, end: None, barrier };
            timeline.open.retain(|&at| {
                let activity = &mut timeline.activities[at];
                let end = ledger.end(activity.start).filter(|_| activity.doing == Doing::InFlight);
                if is_same_wait(activity, &passed) || end.is_some_and(|end| self.block.clocks.has_seen(end, thread)) {
                    activity.end = Some(now);
                }
                activity.end.is_none()
            });
        }
    }
}

fn is_same_wait(one: &Activity, other: &Activity) -> bool {
    let key = |it: &Activity| {
        let barrier = it.barrier.map(|barrier| (barrier.region, barrier.offset));
        (it.doing, it.by.block, it.by.thread as usize / WARP_GROUP, barrier)
    };
    one.doing == Doing::Waiting && key(one) == key(other)
}
