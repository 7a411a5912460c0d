//! The conditions under which two accesses of one launch race. If none can hold, every order of the threads between two
//! barriers gives the same results, and the one order that ran stands for all.

use std::collections::BTreeMap;

use cufix_ir::conflict::{self, Conflict, Distance, classify};
use cufix_ir::{Compare, Ty, WARP};

use crate::exec::{Context, Value};
use crate::logic::{Fact, Term};
use crate::verify::budget::spend;
use crate::verify::claim::{Claim, Obligations};
use crate::verify::reason::Reason;

/// More than this many would not be solved anyway.
const MOST_OBLIGATIONS: usize = 50_000;

/// A thread, and how many barriers of its block and of its warp it has passed.
#[derive(Clone, Copy, Default)]
pub struct Epoch {
    pub block: u64,
    pub thread: usize,
    pub barriers: u32,
    pub warp_barriers: u32,
}

impl Epoch {
    fn distance(self, other: Epoch) -> Distance {
        match (self.block == other.block, self.thread / WARP == other.thread / WARP) {
            (true, true) => Distance::Warp,
            (true, false) => Distance::Block,
            (false, _) => Distance::Grid,
        }
    }

    /// Whether one happens before the other.
    pub fn is_ordered_with(self, other: Epoch) -> bool {
        let in_warp = self.distance(other) == Distance::Warp && self.warp_barriers != other.warp_barriers;
        self.block == other.block && (self.thread == other.thread || self.barriers != other.barriers || in_warp)
    }
}

#[derive(Clone, Copy)]
pub struct Access {
    pub epoch: Epoch,
    pub kind: conflict::Access,
    /// What a plain store puts there.
    pub stored: Option<(Value, Ty)>,
    pub offset: Term,
    pub guard: Fact,
}

/// The accesses to one offset, or to unknown ones, in lists of one kind.
type Group<'a> = Vec<Vec<&'a Access>>;

/// `accesses` are those to one array.
pub fn find(cx: &mut Context, accesses: &[Access], obligations: &mut Obligations) -> Result<(), Reason> {
    if !accesses.iter().any(|access| access.kind.writes) {
        return Ok(());
    }
    let mut groups: BTreeMap<Option<i128>, Group> = BTreeMap::new();
    for access in accesses {
        let group = groups.entry(cx.terms.value(access.offset)).or_default();
        match group.iter_mut().find(|alike| alike[0].kind == access.kind) {
            Some(alike) => alike.push(access),
            None => group.push(vec![access]),
        }
    }
    let mut compare = |a: &Group, b: &Group| {
        let lists = a.iter().flat_map(|a| b.iter().map(move |b| (a, b)));
        for (a, b) in lists.filter(|(a, b)| classify(a[0].kind, b[0].kind, Distance::Grid, false).is_race()) {
            spend(cx, (a.len() * b.len()) as u64 / 4)?;
            for (first, second) in a.iter().flat_map(|first| b.iter().map(move |second| (first, second))) {
                obligations.add(Claim::Safe, race(cx, first, second));
                if obligations.of(&Claim::Safe).len() > MOST_OBLIGATIONS {
                    return Err(Reason::TooManyConflicts);
                }
            }
        }
        Ok(())
    };
    for (offset, group) in &groups {
        compare(group, group)?;
        groups.get(&None).filter(|_| offset.is_some()).map_or(Ok(()), |unknown| compare(group, unknown))?;
    }
    Ok(())
}

fn race(cx: &mut Context, a: &Access, b: &Access) -> Fact {
    let conflict = |same_value| classify(a.kind, b.kind, a.epoch.distance(b.epoch), same_value);
    if a.epoch.is_ordered_with(b.epoch) || !conflict(false).is_race() {
        return Fact::FALSE;
    }
    let mut facts = vec![a.guard, b.guard, cx.terms.equal(a.offset, b.offset)];
    if let (Some((x, ty)), Some((y, other)), Conflict::SameValue) = (a.stored, b.stored, conflict(true))
        && ty == other
    {
        facts.extend(x.compare(cx, Compare::Ne, ty, y, a.guard).ok());
    }
    cx.terms.all(&facts)
}
