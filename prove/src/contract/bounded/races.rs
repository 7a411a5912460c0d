//! The conditions under which two accesses of one launch race. If none can hold, every order of the threads between two
//! barriers gives the same results, and the one order that ran stands for all.

use std::collections::BTreeMap;

use cufix_ir::{Compare, Scope, Ty, WARP};

use crate::contract::Claim;
use crate::contract::algebra::{FALSE, Term};
use crate::contract::paths::Duties;
use crate::contract::solver::Logic;
use crate::contract::values::Value;

/// More than this many would not be solved anyway.
const MOST_DOUBTS: usize = 50_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    Write(Value, Ty),
    Atomic(Scope),
}

/// A thread, and how many barriers of its block and of its warp it has passed.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub block: u64,
    pub thread: usize,
    pub barriers: u32,
    pub warp_barriers: u32,
}

impl Moment {
    pub fn is_ordered_with(self, other: Moment) -> bool {
        let in_warp = self.thread / WARP == other.thread / WARP && self.warp_barriers != other.warp_barriers;
        self.block == other.block && (self.thread == other.thread || self.barriers != other.barriers || in_warp)
    }
}

#[derive(Clone, Copy)]
pub struct Access {
    pub at: Moment,
    pub kind: Kind,
    pub offset: Term,
    pub guard: Term,
}

/// The accesses to one offset or to unknown ones: reads, writes and atomics.
type Group<'a> = [Vec<&'a Access>; 3];

/// `accesses` are those to one array.
pub fn find(logic: &mut Logic, accesses: &[Access], duties: &mut Duties) -> Result<(), String> {
    if accesses.iter().all(|access| access.kind == Kind::Read) {
        return Ok(());
    }
    let mut groups: BTreeMap<Option<i128>, Group> = BTreeMap::new();
    for access in accesses {
        let kind = match access.kind {
            Kind::Read => 0,
            Kind::Write(..) => 1,
            Kind::Atomic(_) => 2,
        };
        groups.entry(logic.terms.whole(access.offset)).or_default()[kind].push(access);
    }
    let has_narrow_scope = accesses.iter().any(|access| access.kind == Kind::Atomic(Scope::Block));
    let mut compare = |a: &Group, b: &Group| {
        let kinds = (0..3).flat_map(|x| (0..3).map(move |y| (x, y)));
        for (x, y) in kinds.filter(|&(x, y)| x != y || x == 1 || x == 2 && has_narrow_scope) {
            logic.spend((a[x].len() * b[y].len()) as u64 / 4)?;
            for (first, second) in a[x].iter().flat_map(|first| b[y].iter().map(move |second| (first, second))) {
                duties.add(Claim::Safe, race(logic, first, second));
                if duties.failures.get(&Claim::Safe).is_some_and(|doubts| doubts.len() > MOST_DOUBTS) {
                    return Err("too many pairs of accesses may race, depending on the data".to_owned());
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

fn race(logic: &mut Logic, a: &Access, b: &Access) -> Term {
    let mut facts = vec![a.guard, b.guard];
    match (a.kind, b.kind) {
        _ if a.at.is_ordered_with(b.at) => return FALSE,
        (Kind::Atomic(x), Kind::Atomic(y)) if a.at.block == b.at.block || x.min(y) == Scope::Device => return FALSE,
        // Stores of one value leave that value in any order.
        (Kind::Write(x, ty), Kind::Write(y, other)) if ty == other => {
            facts.extend(logic.compare(Compare::Ne, ty, x, y, a.guard).ok());
        }
        _ => {}
    }
    facts.push(logic.terms.equal(a.offset, b.offset));
    logic.terms.all(&facts)
}
