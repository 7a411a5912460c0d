//! The contracts in a file's comments, for `cufix verify`.

pub(crate) mod clauses;
mod marks;
mod unread;

pub use self::clauses::{Clause, ClauseKind};
pub use self::marks::Mark;
pub use crate::grammar::formula::{Condition, Formula, Scalar};
pub use crate::grammar::protocol::{Protocol, Steps, Use};
#[allow(deprecated)]
pub use crate::released::Demand;
