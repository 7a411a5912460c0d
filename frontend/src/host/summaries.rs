//! What each function writes and where each address goes, worked out on demand and shared by all slices.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::effects::{self, Effect};
use super::escape::{self, Uses};
use super::program::Program;
use crate::llvm::Value;

pub struct Summaries<'p> {
    pub program: &'p Program,
    /// The functions that lead to a launch or to a call that cannot be followed.
    pub opaque: FxHashSet<Value>,
    effects: RefCell<FxHashMap<Value, Rc<[Vec<Effect>]>>>,
    uses: RefCell<FxHashMap<Value, Rc<Uses>>>,
    routes: RefCell<FxHashMap<Value, Routes>>,
}

/// How the functions that write an object may come to run, other than by their names in the code that was read.
#[derive(Clone, Copy, Default)]
pub struct Routes {
    pub by_pointer: bool,
    /// A function out of sight was handed one.
    pub by_callback: bool,
    pub from_outside: bool,
}

impl Summaries<'_> {
    pub fn new(program: &Program) -> Summaries<'_> {
        let is_opaque = |function: &Value| function.body().any(|inst| effects::is_opaque(program, inst));
        let opaque = program.with_callers(program.functions.iter().copied().filter(is_opaque));
        Summaries { program, opaque, effects: RefCell::default(), uses: RefCell::default(), routes: RefCell::default() }
    }

    /// By the blocks of the function's graph.
    pub fn effects(&self, function: Value) -> Rc<[Vec<Effect>]> {
        let read =
            || self.program.graph(function).insts.iter().map(|insts| effects::of_block(self.program, insts)).collect();
        self.effects.borrow_mut().entry(function).or_insert_with(read).clone()
    }

    /// For a local or global variable, a call of an allocator, or a function.
    pub fn uses(&self, object: Value) -> Rc<Uses> {
        self.uses.borrow_mut().entry(object).or_insert_with(|| Rc::new(escape::trace(self.program, object))).clone()
    }

    pub fn routes(&self, uses: &Uses) -> Routes {
        uses.writing.iter().filter(|it| !self.program.constructors.contains(it)).fold(
            Routes::default(),
            |all, &function| {
                let own = *self.routes.borrow_mut().entry(function).or_insert_with(|| {
                    let by_pointer = self.program.is_address_taken(function);
                    let by_callback = by_pointer && self.uses(function).is_kept;
                    Routes { by_pointer, by_callback, from_outside: self.program.is_callable_outside(function) }
                });
                Routes {
                    by_pointer: all.by_pointer || own.by_pointer,
                    by_callback: all.by_callback || own.by_callback,
                    from_outside: all.from_outside || own.from_outside,
                }
            },
        )
    }

    pub fn may_write_before_main(&self, uses: &Uses) -> bool {
        let is_exposed = uses.is_named_outside || self.routes(uses).by_pointer;
        self.program
            .constructors
            .iter()
            .any(|it| uses.is_lost || uses.writing.contains(it) || (is_exposed && self.opaque.contains(it)))
    }
}
