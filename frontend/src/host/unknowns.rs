//! The unknowns of a slice, and what each stands for.

use cufix_ir::{Expr, Var};

use super::frames::At;

/// What an unknown stands for.
#[derive(Clone, PartialEq)]
pub enum Class {
    Number,
    /// An address that may be null, and may point anywhere.
    Pointer(PointerSource),
    /// The address of a local variable, a global one, or a function.
    Symbol(At),
    Allocation {
        bytes: Option<Expr>,
        /// `None` for one from before the outermost function was called.
        call: Option<At>,
    },
}

/// Where a pointer with no known object comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum PointerSource {
    /// Of the outermost function.
    Parameter,
    /// Made by code out of sight.
    Outside,
    /// Made by code in sight that could not be followed, so perhaps a copy of another.
    Lost,
}

pub struct Unknown {
    pub var: Var,
    pub class: Class,
    /// The callers of the outermost function could tell more about it.
    pub is_input: bool,
    /// It comes from out of sight, so nothing in sight ties it to another unknown.
    pub is_external: bool,
    /// It was read from memory that nothing has written.
    pub is_uninitialised: bool,
    /// It is the same in every iteration of every loop.
    pub is_invariant: bool,
}
