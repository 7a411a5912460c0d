//! Who calls whom, read from clang's code before any pass has inlined anything.
//!
//! Blind spot: code that was not compiled, such as an inactive `#if` branch or a template that nothing instantiates.

use std::collections::BTreeSet;

use cufix_ir::Location;
use cufix_ir::graph::reachable;
use inkwell::context::Context;
use rustc_hash::FxHashMap;

use super::unit::Unit;
use crate::compile::recover::Compiled;
use crate::error::CompileError;
use crate::llvm::{self, Value};
use crate::names;

/// Of the device side and the host side. A function that both have, or that has several instantiations, is listed
/// once for each. A kernel launch on the host is not a call.
#[derive(Debug, Default)]
pub struct CallGraph {
    /// Where each defined function starts, in system headers too.
    pub functions: Vec<Location>,
    pub calls: Vec<Call>,
}

/// An instruction that calls a function or takes its address, directly or through a table such as a vtable.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    /// An index into [`CallGraph::functions`], as `callee` is.
    pub caller: usize,
    pub callee: usize,
    pub at: Location,
}

impl CallGraph {
    fn add(&mut self, side: &Compiled) -> Option<()> {
        let (context, map) = (Context::create(), side.source_map());
        let module = llvm::load(&context, &side.result.bitcode).ok()?;
        let mut indices = FxHashMap::default();
        // The host's stub for a kernel has the kernel's location, but runs none of its code.
        let is_code = |function: &Value| !function.is_declaration() && !function.name().contains(names::STUB);
        for function in llvm::functions(&module).into_iter().filter(is_code) {
            let Some((file, line)) = function.definition() else { continue };
            indices.insert(function, self.functions.len());
            self.functions.push(map.location(&file, line, 1).0);
        }
        // A function with no debug information is seen through, as constants and aliases are.
        let onward = |user: Value| match user.is_instruction().then(|| user.function()) {
            Some(function) if indices.contains_key(&function) => Vec::new(),
            Some(function) => function.users(),
            None => user.users(),
        };
        for (function, &callee) in &indices {
            for inst in reachable(function.users(), onward).into_iter().filter(|user| user.is_instruction()) {
                let Some(&caller) = indices.get(&inst.function()) else { continue };
                let at = match inst.location().filter(|at| at.line() > 0) {
                    Some(at) => map.location(&at.file(), at.line(), at.column()).0,
                    None => self.functions[caller].clone(),
                };
                self.calls.push(Call { caller, callee, at });
            }
        }
        Some(())
    }
}

impl Unit {
    /// `None` if the bitcode cannot be read.
    pub fn call_graph(&self) -> Option<CallGraph> {
        let mut graph = CallGraph::default();
        std::iter::once(&self.device).chain(self.host.as_deref()).try_for_each(|side| graph.add(side))?;
        graph.calls.sort();
        Some(graph)
    }

    /// A function that the device code calls here and nowhere in `other`, as when another overload is chosen there.
    pub fn call_missing_from(&self, other: &Unit) -> Result<Option<String>, CompileError> {
        let callees = |unit: &Unit| -> Result<BTreeSet<String>, CompileError> {
            let context = Context::create();
            let module = llvm::load(&context, &unit.device.result.bitcode)?;
            let called = llvm::functions(&module).into_iter().filter(|function| !function.calls().is_empty());
            let symbols = called.map(|function| function.name()).filter(|symbol| !symbol.starts_with("llvm."));
            Ok(symbols.map(|symbol| names::base_symbol(&symbol).to_owned()).collect())
        };
        Ok(callees(self)?.difference(&callees(other)?).next().map(|symbol| names::readable(symbol)))
    }
}
