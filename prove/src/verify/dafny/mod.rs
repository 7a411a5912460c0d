//! Writes a kernel and its contracts as a sequential Dafny program.
//!
//! The blocks run in turn, and each barrier interval is a loop over a block's threads. In a kernel that is free of races
//! every order gives the same result, so this one stands for all. The race prover supplies that premise; where it cannot,
//! the program holds a lemma that fails.
//!
//! `lower` makes statements of one thread's IR, `intervals` cuts them at the barriers, and `method` prints them with the
//! invariants that `guesses` proposes. Dafny checks each guess, so a wrong one costs a proof and never makes one.
//! Blind spots: floats are real numbers, loops are taken to end, and alignment is not checked.

mod arithmetic;
mod effects;
mod guesses;
mod intervals;
mod lower;
mod memory;
mod method;
mod printer;
mod statement;
mod structure;
mod unsupported;

use cufix_ir::Assumption;

use self::lower::Lowered;
pub use self::unsupported::Unsupported;
use super::claim::Target;
use super::reason::Reason;
use crate::race::{self, Options, Verdict};

pub struct Translation {
    /// The declarations of one module.
    pub text: String,
    /// Why one order of the threads is not known to stand for all.
    pub unproved: Option<Reason>,
}

/// `clauses` has the source text of each clause, by its index.
pub fn translate(target: Target, clauses: &[String]) -> Result<Translation, Unsupported> {
    let kernel = &target.contract.kernel;
    let (assumptions, mut unproved) = match race::prove(kernel, std::slice::from_ref(target.facts), Options::default())
    {
        Verdict::Proved(assumptions) => (assumptions, None),
        Verdict::Refuted(examples) => (Vec::new(), Some(Reason::MayRace(examples[0].hazard))),
        Verdict::Unknown(reason) => (Vec::new(), Some(Reason::RacesUnknown(reason))),
    };
    // What the race proof assumes becomes an assertion.
    let mut natural = Vec::new();
    for assumption in &assumptions {
        match assumption {
            Assumption::NoOverflow => {}
            Assumption::NonNegative { name, .. } => natural.push(name.as_str()),
            other => unproved = Some(Reason::RaceAssumption(other.clone())),
        }
    }
    let mut lowered = Lowered::new(target, assumptions.contains(&Assumption::NoOverflow))?;
    let body = structure::body(&lowered)?;
    let program = intervals::cut(&mut lowered, body)?;
    Ok(Translation { text: method::write(&lowered, &program, clauses, &natural)?, unproved })
}
