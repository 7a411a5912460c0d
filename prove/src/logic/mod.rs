//! Terms and facts over the integers and the reals, and the solver that decides them. Nothing here knows of kernels.
//!
//! A term is a polynomial over atoms. It is stored once, simplified as it is built, and knows its range. The normal form
//! makes `a[t]` and `a[t + 1]` differ by a constant and two orders of one sum equal, so most questions never reach Z3.

mod atoms;
mod binders;
mod bits;
mod facts;
mod likely;
mod polynomials;
mod range;
pub mod solver;
mod substitution;
mod subterms;
mod terms;
#[cfg(test)]
pub mod tests;

pub use range::{Bounds, Range};
pub use subterms::Subterms;
pub use terms::{
    Atom, AtomKind, Binder, Bitwise, Fact, FactKind, Level, Product, Signature, Sort, Substitution, Symbol, Term,
    Terms, Variable,
};
