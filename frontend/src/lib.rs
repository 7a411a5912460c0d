//! From a `.cu` file and its flags to [`cufix_ir`]: headers, clang, lowering, inline PTX and launch sites.
//!
//! [`Compiler::compile`] runs clang and gives a [`Unit`]. A unit gives its [`Unit::kernels`], and
//! [`Hosts::launches`] reads how the host code starts them.

mod compile;
mod flags;
#[cfg(test)]
#[path = "../../tests/common/fuzz.rs"]
mod fuzz;
mod host;
mod llvm;
mod lower;
mod names;
mod operators;
mod paths;
pub mod process;
mod text;
mod toolchain;
mod torch;
mod wheels;

pub use compile::{
    Cache, Clang, CompileError, Compiler, Exports, KernelHead, LeftOut, Lookups, Marked, Sources, Unit,
    clang_environment, digest, program_identity,
};
pub use flags::{DatabaseError, Entries, Flags, read_database, read_entries};
pub use host::Hosts;
pub use paths::display_path;
pub use text::read_text;
pub use toolchain::{CudaHeaders, Toolchain, ToolchainError, ToolchainOptions, cache_folder, find_clang, find_cuda};
pub use torch::Torch;
