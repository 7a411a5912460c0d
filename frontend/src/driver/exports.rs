//! What other files of a program can call or launch.

use cufix_ir::Location;
use inkwell::context::Context;

use super::unit::Unit;
use crate::{llvm, names};

#[derive(Default)]
pub struct Exports {
    /// The first line of each kernel and device function that another file needs only to declare.
    pub functions: Vec<Location>,
    pub has_main: bool,
}

impl Unit {
    /// `None` if the bitcode cannot be read.
    pub fn exports(&self) -> Option<Exports> {
        let (context, map) = (Context::create(), self.device.source_map());
        let defined = |module| llvm::functions(module).into_iter().filter(|function| !function.is_declaration());
        let device = llvm::load(&context, &self.device.result.bitcode).ok()?;
        let host = self.host.as_ref().and_then(|host| llvm::load(&context, &host.result.bitcode).ok());
        // clang exports a `static` kernel too, under a name that no other file can spell.
        let exported = defined(&device).filter(|it| it.is_visible() && names::base_symbol(&it.name()) == it.name());
        let functions = exported.filter_map(|it| it.definition()).map(|(file, line)| map.location(&file, line, 1).0);
        let has_main = host.iter().flat_map(defined).any(|function| function.name() == "main");
        Some(Exports { functions: functions.collect(), has_main })
    }
}
