//! When two accesses conflict: the one definition, for the simulator, the prover and the verifier.
//!
//! It follows the PTX memory model. Two accesses by different threads to the same bytes *conflict* if one writes and
//! they are not *morally strong*: both atomic, of one size, each with a scope that holds the other's thread. A
//! conflict that happens-before does not order is a race. The caller works out whether the bytes overlap and whether
//! the accesses are ordered, concretely or symbolically, and [`classify`] decides the rest.
//!
//! A proof must miss no race and an error must be a real bug, so the clients draw their lines at different classes:
//!
//! | [`Conflict`] | Simulator | Proof of race freedom | Proof of a contract | Proof that a barrier is idle |
//! |---|---|---|---|---|
//! | `None` | | | | |
//! | `MorallyStrong` | | | explores both orders | must be ordered |
//! | `Tolerated` | | must be ordered | must be ordered | must be ordered |
//! | `SameValue` | note | must be ordered | | must be ordered |
//! | `Peek` | note | must be ordered | must be ordered | must be ordered |
//! | `Harmful` | error | must be ordered | must be ordered | must be ordered |
//!
//! Textures, surfaces and asynchronous copies count as plain accesses here. The simulator checks proxy fences apart.

use serde::{Deserialize, Serialize};

use crate::op::{AtomicOp, Op, Scope, Strength};

/// The smallest level of the thread hierarchy that holds both of two threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Distance {
    Warp,
    Block,
    Grid,
}

impl Scope {
    /// Whether an operation with this scope takes effect for a thread at that distance.
    pub fn includes(self, distance: Distance) -> bool {
        self == Scope::Device || distance != Distance::Grid
    }
}

/// What matters about an access, apart from its address and its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub writes: bool,
    pub strength: Strength,
    /// How many bytes it reads or writes indivisibly; 0 for a copy or a fill.
    pub size: u32,
    /// An atomic whose new value depends on the old one.
    pub updates: bool,
    /// It reads or sets a flag that a loop polls.
    pub polls: bool,
    /// A load that only prepares an atomic on the same address: the first guess of a compare-and-swap loop, or a test
    /// of whether the atomic is worth doing.
    pub peeks: bool,
}

impl Access {
    /// The read or the write that `op` makes. A caller that has recognised an idiom sets `polls` or `peeks` afterwards.
    #[inline]
    pub fn of(op: &Op, writes: bool) -> Access {
        let size = match *op {
            // PTX makes each half of the pair atomic on its own.
            Op::Atomic(AtomicOp::AddPair(half), ..) => half.bytes(),
            Op::Load(ty, _) | Op::Store(ty, _) | Op::Atomic(_, ty, ..) => ty.bytes(),
            _ => 0,
        };
        let updates = matches!(op, Op::Atomic(op, ..) if *op != AtomicOp::Exchange);
        Access { writes, strength: op.strength(), size, updates, polls: false, peeks: false }
    }

    pub fn is_atomic(self) -> bool {
        matches!(self.strength, Strength::Atomic(..))
    }
}

/// What it means if two accesses of different threads overlap and are not ordered. From harmless to harmful.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Conflict {
    /// Both only read.
    None,
    /// Atomic with respect to each other. They do not race, but their order can change the result.
    MorallyStrong,
    /// The language promises nothing, but GPUs do both indivisibly and real code relies on it: a polled `volatile`
    /// flag, or atomics of different sizes.
    Tolerated,
    /// Both threads store the same value, so memory ends the same in either order.
    SameValue,
    /// A stale value read ahead of an atomic, which the atomic then corrects.
    Peek,
    Harmful,
}

impl Conflict {
    /// Whether the two are a data race unless happens-before orders them.
    pub fn is_race(self) -> bool {
        self > Conflict::MorallyStrong
    }
}

/// Symmetric in `a` and `b`. `same_value` says that both threads are known to have stored the same value there; one
/// of the two accesses may be a later read of it. A symbolic client asks with `true` and with `false`, and the answers
/// tell whether the values matter.
#[inline]
pub fn classify(a: Access, b: Access, distance: Distance, same_value: bool) -> Conflict {
    let is_strong = |access: Access| match access.strength {
        Strength::Atomic(scope, _) => scope.includes(distance),
        Strength::Volatile => a.polls || b.polls,
        Strength::Plain => false,
    };
    let peeks_at = |read: Access, write: Access| read.peeks && !read.writes && write.is_atomic();
    if !a.writes && !b.writes {
        Conflict::None
    } else if is_strong(a) && is_strong(b) {
        if a.is_atomic() && b.is_atomic() && a.size == b.size { Conflict::MorallyStrong } else { Conflict::Tolerated }
    } else if same_value && [a, b].iter().all(|access| !(access.writes && access.updates)) {
        Conflict::SameValue
    } else if peeks_at(a, b) || peeks_at(b, a) {
        Conflict::Peek
    } else {
        Conflict::Harmful
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BinOp, Order, Ty};

    fn add(ty: Ty, scope: Scope) -> Access {
        Access::of(&Op::Atomic(AtomicOp::Apply(BinOp::Add), ty, scope, Order::default()), true)
    }

    fn load(strength: Strength) -> Access {
        Access::of(&Op::Load(Ty::I32, strength), false)
    }

    fn store(strength: Strength) -> Access {
        Access::of(&Op::Store(Ty::I32, strength), true)
    }

    #[track_caller]
    fn check(a: Access, b: Access, distance: Distance, same_value: bool, expected: Conflict) {
        assert_eq!([classify(a, b, distance, same_value), classify(b, a, distance, same_value)], [expected; 2]);
    }

    #[test]
    fn reads_never_conflict_whatever_their_strength() {
        let narrow = load(Strength::Atomic(Scope::Block, Order::default()));
        check(narrow, load(Strength::Plain), Distance::Warp, false, Conflict::None);
        check(narrow, narrow, Distance::Grid, false, Conflict::None);
    }

    #[test]
    fn atomics_need_scopes_that_hold_both_threads() {
        let [block, device] = [Scope::Block, Scope::Device].map(|scope| add(Ty::I32, scope));
        check(block, device, Distance::Block, false, Conflict::MorallyStrong);
        check(block, device, Distance::Grid, false, Conflict::Harmful);
        check(device, device, Distance::Grid, false, Conflict::MorallyStrong);
        check(device, load(Strength::Plain), Distance::Warp, false, Conflict::Harmful);
    }

    #[test]
    fn atomics_need_one_size_and_a_pair_of_halves_counts_as_halves() {
        check(add(Ty::I32, Scope::Device), add(Ty::I64, Scope::Device), Distance::Warp, false, Conflict::Tolerated);
        let pair = Access::of(&Op::Atomic(AtomicOp::AddPair(Ty::F16), Ty::I32, Scope::Device, Order::default()), true);
        check(pair, add(Ty::F16, Scope::Device), Distance::Grid, false, Conflict::MorallyStrong);
    }

    #[test]
    fn volatile_helps_only_a_polled_flag() {
        let (read, write) = (load(Strength::Volatile), store(Strength::Volatile));
        check(read, write, Distance::Warp, false, Conflict::Harmful);
        check(Access { polls: true, ..read }, write, Distance::Grid, false, Conflict::Tolerated);
        check(Access { polls: true, ..read }, store(Strength::Plain), Distance::Grid, false, Conflict::Harmful);
    }

    #[test]
    fn equal_values_excuse_stores_but_not_updates() {
        let plain = store(Strength::Plain);
        check(plain, plain, Distance::Grid, true, Conflict::SameValue);
        check(plain, add(Ty::I32, Scope::Device), Distance::Grid, true, Conflict::Harmful);
    }

    #[test]
    fn a_peek_is_excused_only_against_an_atomic() {
        let peek = Access { peeks: true, ..load(Strength::Plain) };
        check(peek, add(Ty::I32, Scope::Device), Distance::Grid, false, Conflict::Peek);
        check(peek, store(Strength::Plain), Distance::Grid, false, Conflict::Harmful);
    }
}
