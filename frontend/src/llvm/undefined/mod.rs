//! Keeps in sight the undefined behaviour that lowering would otherwise lose. Only `cufix verify` asks for this, and
//! code that was compiled without [`CLANG_FLAGS`] is left as it is.

mod locals;
mod marks;

use inkwell::module::Module;

use super::{Layout, Value, functions};

/// Has clang zero each local at its declaration, which `-O0` shows in no other way, and tag the functions.
pub const CLANG_FLAGS: [&str; 3] =
    ["-Xclang=-ftrivial-auto-var-init=zero", "-Xclang=-default-function-attr", "-Xclang=cufix-undefined"];

fn tagged_functions(module: &Module) -> Vec<Value> {
    functions(module).into_iter().filter(|function| function.string_attribute("cufix-undefined").is_some()).collect()
}

pub fn before_passes(module: &Module, layout: Layout) {
    locals::fill(module, layout);
}

pub fn after_passes(module: &Module, layout: Layout) {
    locals::freeze_reads(module);
    marks::add(module, layout);
}
