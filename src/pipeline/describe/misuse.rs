//! Words a wrong warp mask, and the use of an undefined value.

use cufix_detect::{MaskFault, NoValue, Source, ThreadId, UndefinedUse, Use};

use super::names::Names;
use crate::report::Location;

impl Names<'_> {
    fn who(&self, thread: ThreadId) -> String {
        self.thread(thread, thread.block != 0)
    }

    pub fn mask_fault(&self, fault: &MaskFault) -> (String, Vec<Location>) {
        let (who, mask) = (self.who(fault.by), fault.mask);
        let lane = |thread: ThreadId| thread.thread as usize % self.kernel.target.warp_size();
        let Some((absent, elsewhere)) = fault.absent else {
            let label = format!("{who} is lane {}, and passes the mask {mask:#010x}", lane(fault.by));
            return (
                "a lane passes a mask that leaves it out".to_owned(),
                vec![self.location(fault.inst, label, true)],
            );
        };
        let locations = vec![
            self.location(fault.inst, format!("{who} waits for the lanes {mask:#010x}"), true),
            self.location(
                elsewhere,
                format!("{} is lane {}, and waits here instead", self.who(absent), lane(absent)),
                false,
            ),
        ];
        ("the mask names lanes that never come".to_owned(), locations)
    }

    pub fn undefined_use(&self, used: &UndefinedUse) -> (String, Vec<Location>) {
        let (reader, user) = (self.who(used.reader), self.who(used.user));
        let (outcome, second) = match used.how {
            Use::Output => ("reaches global memory", format!("{user} stores a value that depends on it")),
            Use::Address => ("decides an address", format!("{user} uses an address that depends on it")),
            Use::Branch => ("decides a branch", format!("{user} branches on it")),
        };
        let (message, first) = match used.source {
            Source::Memory { region, offset } => (
                format!("{} is read where no thread wrote it, and the value {outcome}", self.variable(region)),
                format!("{reader} reads {}, which nothing has written", self.element(region, offset)),
            ),
            Source::Lane { lane, why } => {
                let why = match why {
                    NoValue::OutsideMask => "is outside the mask",
                    NoValue::Absent => "takes no part",
                    NoValue::NoSuchLane => "its warp does not have",
                };
                (
                    format!("a shuffle reads a lane that gives no value, and the result {outcome}"),
                    format!("{reader} reads lane {lane}, which {why}"),
                )
            }
        };
        (message, vec![self.location(used.origin, first, true), self.location(used.sink, second, false)])
    }
}
