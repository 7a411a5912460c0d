//! Keeps in sight the undefined behaviour that lowering would otherwise lose. Only `cufix verify` asks for this, and
//! code that was compiled without [`tags::CLANG_FLAGS`] is left as it is.

mod locals;
mod marks;
pub mod tags;

use inkwell::module::Module;

use super::Layout;

pub fn before_passes(module: &Module, layout: Layout) {
    locals::fill(module, layout);
}

pub fn after_passes(module: &Module, layout: Layout) {
    locals::freeze_reads(module);
    marks::add(module, layout);
}
