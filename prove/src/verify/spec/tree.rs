//! A contract as expressions over the IR.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::{BlockId, Kernel, ObjectId, Operand, Pure, Reg, SpanId, Special, Ty};
use cufix_rewrite::contract::{Mark, Protocol, Scalar};

#[derive(Clone, Debug, PartialEq)]
pub enum Spec {
    Bits(u64),
    Param(usize),
    Special(Special),
    /// As it is when an iteration of the loop starts.
    Register(Reg),
    /// The variable of a `forall` or a `sum`, counted from the outermost.
    Bound(usize),
    /// The address, and whether the contents are those before the launch.
    Load(Box<Spec>, Ty, bool),
    Op(Pure, Vec<Spec>),
    /// The variable's type, the body's, and the start, the end and the body. A body of `BOOL` makes it a `forall`.
    Over(Scalar, Ty, Box<[Spec; 3]>),
}

impl Spec {
    pub fn parts(&self) -> Vec<&Spec> {
        let operands = match self {
            Spec::Load(address, ..) => std::slice::from_ref(&**address),
            Spec::Op(_, args) => args,
            Spec::Over(_, _, parts) => &parts[..],
            _ => &[],
        };
        std::iter::once(self).chain(operands.iter().flat_map(Spec::parts)).collect()
    }
}

/// Each condition comes with the index of its clause.
pub struct Contract {
    pub kernel: Kernel,
    /// The parts of the `requires` that [`Spec::as_guards`] turns into facts about the launch, which the caller adds.
    pub guards: Vec<(usize, Spec)>,
    /// The other parts.
    pub requires: Vec<(usize, Spec)>,
    pub ensures: Vec<(usize, Spec)>,
    /// With the header of the loop. A loop that is inlined twice is here twice.
    pub invariants: Vec<(usize, BlockId, Spec)>,
    /// The invariants that stand at the start of no loop in the IR.
    pub unplaced: Vec<usize>,
    pub protocols: Vec<(usize, ObjectId, Protocol)>,
    /// The results of the loads that have [`Mark::Cached`].
    pub cached: BTreeSet<Reg>,
    /// The other marks, each with its pointer.
    pub marks: BTreeMap<BlockId, Vec<(Mark, Operand, SpanId)>>,
}
