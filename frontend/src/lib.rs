//! From a `.cu` file and its flags to [`cufix_ir`]: headers, clang, lowering, inline PTX and launch sites.
//!
//! [`Compiler::compile`] runs clang and gives a [`Unit`]. A unit gives its [`Unit::kernels`], and
//! [`Hosts::launches`] reads how the host code starts them.
//!
//! Each folder imports only those before it: `llvm`, `compile`, `lower`, `driver`, `host`.

mod amd;
mod arch;
mod cache;
mod compile;
mod driver;
mod error;
mod flags;
#[cfg(test)]
mod fuzz;
mod host;
mod llvm;
mod lower;
mod names;
mod operators;
mod paths;
pub mod process;
mod python;
mod released;
mod text;
mod toolchain;
mod torch;
mod wheels;

pub use cache::{Cache, digest, program_identity, write_whole};
pub use compile::diagnostics::{Diagnostic, DiagnosticKind};
pub use compile::files::Sources;
pub use compile::generated::Template;
pub use compile::heads::KernelHead;
pub use compile::hip::depends_on_warp_size;
pub use compile::lookups::{Lookups, clang_environment};
pub use compile::recover::LeftOut;
pub use driver::call_graph::{Call, CallGraph};
pub use driver::compiler::{Compiler, Marked};
pub use driver::exports::Exports;
pub use driver::open_macros::OpenMacro;
pub use driver::semantics::Clang;
pub use driver::unit::Unit;
pub use error::{CompileError, ToolchainError};
pub use flags::{DatabaseError, Entries, Flags, read_database, read_entries};
pub use host::{HostCode, Hosts};
pub use paths::display_path;
pub use python::kernel_library_headers;
pub use text::read_text;
pub use toolchain::{CudaHeaders, Toolchain, ToolchainOptions, cache_folder, find_clang, find_cuda};
pub use torch::Torch;
