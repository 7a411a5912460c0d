//! One launch on given contents, with a view of global memory before and after.

use cufix_ir::{Kernel, Ty};

use crate::finding::Exploration;
use crate::input::{Input, Settings};
use crate::machine::program::Program;
use crate::machine::state::Machine;
use crate::outcome::Outcome;
use crate::search::findings::findings_of;

/// Gives the bits of the value of a type at an address.
pub type Memory<'a> = &'a dyn Fn(u64, Ty) -> u64;

pub struct Observed<'a> {
    pub outcome: Outcome,
    pub exploration: Exploration,
    pub before: Memory<'a>,
    pub after: Memory<'a>,
    /// Addresses that cover all the global memory that was set, read or written.
    pub touched: Vec<std::ops::Range<u64>>,
}

/// `contents` lists addresses, types and bits. `perturbed` gives other values to whatever the kernel has no right to
/// depend on: unwritten shared memory, and the order of blocks and atomics.
pub fn observe<T>(
    kernel: &Kernel,
    (input, contents): (&Input, &[(u64, Ty, u64)]),
    settings: &Settings,
    perturbed: bool,
    look: impl FnOnce(Observed) -> T,
) -> T {
    let program = Program::new(kernel);
    let [before, mut after] = [(); 2].map(|()| {
        let mut machine = Machine::new(&program, &input.launch, settings, perturbed);
        contents.iter().for_each(|&(address, ty, bits)| machine.set(address, ty, bits));
        machine
    });
    let outcome = after.run();
    let exploration = findings_of(kernel, input, &outcome, settings.strict);
    let touched = after.touched();
    let (before, after) = (&|at, ty| before.get(at, ty), &|at, ty| after.get(at, ty));
    look(Observed { outcome, exploration, before, after, touched })
}
