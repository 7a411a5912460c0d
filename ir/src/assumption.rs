//! What a result rests on, besides the launch facts.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::launch::Dim3;
use crate::source::Location;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Assumption {
    NoLaunchInSight,
    /// Host code that was not followed may change this launch, or with `None` make any launch.
    UnseenCode(Option<Location>),
    /// The function of this name has no definition, and is taken to touch no shared or global memory.
    HarmlessCall(String),
    /// The search chose the block's shape.
    GuessedBlock(Dim3),
    /// The search lowered the arguments that the host code fixes to this value, so that a run could end.
    ScaledArguments(i64),
    /// No run ended within the step budget, but each reached every access in loops that count towards a limit.
    LaterIterationsAlike,
    /// Nothing gives the block's extent along this axis and the kernel never reads it, so it is taken to be 1.
    UnreadBlockAxis(usize),
    /// The same for the grid.
    UnreadGridAxis(usize),
    /// The signed parameter of this name and width is not negative.
    NonNegative {
        name: String,
        bits: u32,
    },
    NoOverflow,
    /// The tensor map of the copy at this location is unknown, and its box is taken to hold this many bytes.
    InferredBox(Location, u64),
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut unread =
            |name, axis: usize| write!(f, "{name}.{} = 1 (the kernel never reads that axis)", ["x", "y", "z"][axis]);
        match self {
            Assumption::UnreadBlockAxis(axis) => unread("blockDim", *axis),
            Assumption::UnreadGridAxis(axis) => unread("gridDim", *axis),
            Assumption::NonNegative { name, bits } => write!(f, "0 <= {name} < 2^{}", bits - 1),
            Assumption::NoOverflow => f.write_str("index arithmetic does not overflow"),
            Assumption::InferredBox(copy, bytes) => {
                write!(f, "the tensor copy at {copy} moves {bytes} bytes (its tensor map is not in sight)")
            }
            Assumption::NoLaunchInSight => {
                f.write_str("no launch is in sight, so the kernel's own code guides the search")
            }
            Assumption::UnseenCode(Some(launch)) => {
                write!(f, "code that was not followed may change the launch at {launch}; proofs allow for that")
            }
            Assumption::UnseenCode(None) => {
                f.write_str("code that was not followed may launch the kernel in any way; proofs allow for that")
            }
            Assumption::HarmlessCall(name) => {
                write!(f, "`{name}`, which has no definition here, touches no shared or global memory")
            }
            Assumption::GuessedBlock(shape) => write!(f, "blockDim = {shape} (a guess from the kernel's code)"),
            Assumption::ScaledArguments(most) => {
                write!(f, "arguments above {most} were also tried at {most}, so that a run could end")
            }
            Assumption::LaterIterationsAlike => {
                f.write_str("the iterations of its loops beyond the step budget behave like those within it")
            }
        }
    }
}
