//! What all the compiles of a run share: the toolchain, the headers that cufix adds, and the caches.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::extras::COSTLY;
use super::stand_ins;
use crate::cache::{Cache, digest, write_whole};
use crate::error::ToolchainError;
use crate::toolchain::Toolchain;

pub const COMPAT_NAME: &str = "cufix_compat.h";
const COMPAT: &str = include_str!("../../include/cufix_compat.h");
pub const PRELUDES: &str = "preludes";
/// Stand-ins for the headers of CUDA's libraries.
pub const LIBRARIES: &str = "libraries";
/// An empty file for each costly header, so that a first look at a file skips them.
pub const SKIPPED: &str = "skipped";

/// The flags of every run of clang.
pub const ALWAYS: [&str; 20] = [
    "-xcuda",
    "-nocudalib",
    "--no-cuda-version-check",
    "-fgpu-rdc",
    "-O0",
    "-w",
    "-Wno-everything",
    "-ferror-limit=0",
    "-fno-caret-diagnostics",
    "-fno-color-diagnostics",
    "-fno-spell-checking",
    "-fno-crash-diagnostics",
    "-fno-discard-value-names",
    "-gline-tables-only",
    "-fdebug-compilation-dir=.",
    "-fuse-cuid=none",
    "-Xclang=-disable-O0-optnone",
    "-Xclang=-disable-llvm-passes",
    // Without libdevice clang does not tell its front end the version, and falls back on CUDA 8's launches.
    "-Xclang=-target-sdk-version=12.8",
    "--cuda-feature=+ptx87",
];

pub struct Environment {
    pub toolchain: Toolchain,
    /// Holds the compatibility header and the precompiled headers.
    pub support: PathBuf,
    pub cache: Option<Cache>,
    /// The parts of preludes whose checksums this run has verified.
    pub verified_preludes: Mutex<BTreeMap<PathBuf, Inputs>>,
    pub had_transient_failure: AtomicBool,
}

impl Environment {
    pub fn new(toolchain: Toolchain, use_cache: bool) -> Result<Environment, ToolchainError> {
        let support =
            prepare_support(&toolchain).map_err(|error| ToolchainError::Cache(toolchain.cache.clone(), error))?;
        let cache = use_cache.then(|| Cache::new(toolchain.cache.join("compiled")));
        Ok(Environment {
            toolchain,
            support,
            cache,
            verified_preludes: Mutex::default(),
            had_transient_failure: AtomicBool::default(),
        })
    }
}

/// Writes the compatibility header and the stand-ins, in a folder of their own for each toolchain.
fn prepare_support(toolchain: &Toolchain) -> io::Result<PathBuf> {
    // A toolkit that is upgraded in place keeps its path.
    let toolkit = (&toolchain.cuda.root, toolchain.cuda.root.join("include/cuda_runtime.h").metadata()?.modified()?);
    let identity = (COMPAT, Vec::from_iter(stand_ins::headers()), ALWAYS, COSTLY, &toolchain.clang_version, toolkit);
    let folder = toolchain.cache.join(format!("support-{:016x}", digest(&identity) as u64));
    fs::create_dir_all(folder.join(PRELUDES))?;
    let lock = fs::File::create(folder.join("lock"))?;
    lock.lock()?;
    for (name, text) in stand_ins::headers() {
        restore(&folder.join(LIBRARIES).join(name), text.as_bytes())?;
    }
    COSTLY.iter().try_for_each(|name| restore(&folder.join(SKIPPED).join(name), b""))?;
    restore(&folder.join(COMPAT_NAME), COMPAT.as_bytes())?;
    Ok(folder)
}

/// An intact file keeps its time, which the precompiled headers hold.
pub fn restore(path: &Path, text: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|found| found == text) { Ok(()) } else { write_whole(path, text) }
}

/// The headers that a prelude is made from.
#[derive(Clone)]
pub struct Inputs {
    pub files: Arc<[PathBuf]>,
    /// Changes when one of them does.
    pub stamp: u128,
}
