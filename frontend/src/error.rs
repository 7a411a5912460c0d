//! Why a file, or the toolchain, could not be used.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("{0}")]
    Rejected(String),
    #[error("clang gave no answer in {0} seconds")]
    TimedOut(u64),
    /// It ran out of time or memory, and another try would too.
    #[error("{0}")]
    TooCostly(String),
    #[error("{0}")]
    Io(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum ToolchainError {
    #[error("clang 22 was not found; install it with `sudo apt-get install clang-22`, or name it in CUFIX_CLANG")]
    NoClang,
    #[error("clang cannot read the standard C and C++ headers ({0}); install them with {1}")]
    NoHostHeaders(String, String),
    #[error("{0} is not a CUDA toolkit: it has no include/cuda_runtime.h")]
    NotAToolkit(PathBuf),
    #[error(
        "no {0} headers were found and --offline forbids fetching them; pass --cuda-path, or run cufix once without --offline"
    )]
    Offline(&'static str),
    #[error(
        "pip could not fetch the {0} headers (`sudo apt-get install python3-pip` installs pip; --cuda-path names a toolkit): {1}"
    )]
    Fetch(&'static str, String),
    #[error("cannot use the cache folder {0} (CUFIX_CACHE_DIR names another): {1}")]
    Cache(PathBuf, io::Error),
}
