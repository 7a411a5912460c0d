//! What the host puts into a buffer ahead of a launch: a `cudaMemset`, or one constant that it copies there.
//!
//! Only the search uses it, so code out of sight is always trusted here. Blind spot: a fill of part of a buffer whose
//! size is not known counts for all of it.

use cufix_ir::{ArgFact, Expr, Fill, LaunchFacts, Ty};

use super::cell::Cell;
use super::frames::At;
use super::library;
use super::slicer::Slicer;
use super::unknowns::Class;

impl Slicer<'_> {
    /// `args` are what the launch at `at` passes, and `facts` what has been made of them.
    pub fn add_contents(&mut self, at: At, args: &[Expr], facts: &mut LaunchFacts) {
        let (is_conservative, was_optimistic) = (std::mem::take(&mut self.is_conservative), self.was_optimistic);
        for (arg, address) in facts.args.iter_mut().zip(args) {
            if let ArgFact::Pointer(pointer) = arg {
                pointer.contents = self.fill(at, address);
            }
        }
        (self.is_conservative, self.was_optimistic) = (is_conservative, was_optimistic);
    }

    fn fill(&mut self, at: At, address: &Expr) -> Option<Fill> {
        let (object, _) = self.object_of(address)?;
        let cell =
            Cell { address: address.clone(), ty: Ty::Int(8), object, variable: None, uses: self.uses_of(object) };
        let [source] = self.sources(at, &cell, None)?[..] else { return None };
        let (frame, call) = source.at()?;
        let (callee, arguments) = (call.called_function()?.name(), call.arguments());
        let [target, from, bytes] = <[_; 3]>::try_from(arguments.get(..3)?).ok()?.map(|it| self.value(frame, it));
        let is_part = matches!(self.class(object), Class::Allocation { bytes: Some(all), .. } if *all != bytes);
        if target != *address || is_part {
            return None;
        }
        let number = match (library::plain(&callee), bytes.constant()) {
            ("cudaMemset" | "cudaMemsetAsync", _) => Ty::Int(8).signed(from.constant()?),
            ("cudaMemcpy" | "cudaMemcpyAsync", Some(bytes @ (1 | 2 | 4 | 8))) => {
                let ty = Ty::Int(8 * bytes as u8);
                ty.signed(self.load((frame, call), &from, ty, "").constant()?)
            }
            _ => return None,
        };
        // Any other bits mean different numbers in different types.
        [(0, Fill::Zeros), (-1, Fill::Value(-1))].into_iter().find(|&(own, _)| own == number).map(|(_, fill)| fill)
    }
}
