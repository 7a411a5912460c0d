//! How code that was compiled for the verifier is recognised.

use inkwell::module::Module;

use crate::llvm::{Value, functions};

/// Has clang zero each local at its declaration, which `-O0` shows in no other way, and tag the functions.
pub const CLANG_FLAGS: [&str; 3] =
    ["-Xclang=-ftrivial-auto-var-init=zero", "-Xclang=-default-function-attr", "-Xclang=cufix-undefined"];

pub fn tagged_functions(module: &Module) -> Vec<Value> {
    functions(module).into_iter().filter(|function| function.string_attribute("cufix-undefined").is_some()).collect()
}
