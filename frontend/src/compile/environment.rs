//! What all the compiles of a run share: the toolchain, the headers that cufix adds, and the caches.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use super::extras::COSTLY;
use super::stand_ins;
use crate::cache::{Cache, digest, write_whole};
use crate::error::ToolchainError;
use crate::toolchain::Toolchain;

/// Wraps a header in which CUB, Thrust and libcu++ learn their compiler. Their code for nvcc needs its built-ins.
macro_rules! as_clang {
    ($header:literal) => {
        concat!(
            "#pragma clang system_header\n#pragma push_macro(\"__NVCC__\")\n#undef __NVCC__\n#include_next <",
            $header,
            ">\n#pragma pop_macro(\"__NVCC__\")\n"
        )
    };
}

pub const COMPAT_NAME: &str = "cufix_compat.h";
/// Searched before all other folders.
pub const WRAPPERS: &str = "wrappers";
/// Searched after the toolkit.
pub const FALLBACKS: &str = "fallbacks";
pub const PRELUDES: &str = "preludes";
/// Stand-ins for the headers of CUDA's libraries.
pub const LIBRARIES: &str = "libraries";
/// An empty file for each costly header, so that a first look at a file skips them.
pub const SKIPPED: &str = "skipped";

/// The headers that cufix adds, by their path in the support folder.
const HEADERS: [(&str, &str); 9] = [
    (COMPAT_NAME, include_str!("../../include/cufix_compat.h")),
    ("cufix_atomics.h", include_str!("../../include/cufix_atomics.h")),
    ("cufix_intrinsics.h", include_str!("../../include/cufix_intrinsics.h")),
    ("cufix_respelled.h", include_str!("../../include/cufix_respelled.h")),
    ("wrappers/nv/target", as_clang!("nv/target")),
    ("wrappers/cuda/std/__cccl/compiler.h", as_clang!("cuda/std/__cccl/compiler.h")),
    // CUDA 13.2 marks deduction guides `__host__`, which clang refuses. A function with no mark is a host one too.
    (
        "wrappers/cuda/std/string_view",
        "#pragma clang system_header\n#include <cuda/std/detail/__config>\n#pragma push_macro(\"_CCCL_HOST\")\n\
         #undef _CCCL_HOST\n#define _CCCL_HOST\n#include_next <cuda/std/string_view>\n#pragma pop_macro(\"_CCCL_HOST\")\n",
    ),
    // CUTLASS turns off its code for Blackwell when it sees clang. As a system header this would make the user's one.
    (
        "wrappers/cutlass/platform/platform.h",
        "#include_next <cutlass/platform/platform.h>\n#undef CUTLASS_CLANG_CUDA\n",
    ),
    // clang includes it in every file, though a toolkit need not have cuRAND.
    ("fallbacks/curand_mtgp32_kernel.h", ""),
];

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
    pub preambles_built: AtomicUsize,
    pub had_transient_failure: AtomicBool,
    pub has_hip_headers: Mutex<bool>,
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
            preambles_built: AtomicUsize::default(),
            had_transient_failure: AtomicBool::default(),
            has_hip_headers: Mutex::default(),
        })
    }
}

/// Writes the compatibility header and the stand-ins, in a folder of their own for each toolchain.
fn prepare_support(toolchain: &Toolchain) -> io::Result<PathBuf> {
    // A toolkit that is upgraded in place keeps its path.
    let toolkit = (&toolchain.cuda.root, toolchain.cuda.root.join("include/cuda_runtime.h").metadata()?.modified()?);
    let identity = (HEADERS, Vec::from_iter(stand_ins::headers()), ALWAYS, COSTLY, &toolchain.clang_version, toolkit);
    let folder = toolchain.cache.join(format!("support-{:016x}", digest(&identity) as u64));
    fs::create_dir_all(folder.join(PRELUDES))?;
    let lock = fs::File::create(folder.join("lock"))?;
    lock.lock()?;
    for (name, text) in stand_ins::headers() {
        restore(&folder.join(LIBRARIES).join(name), text.as_bytes())?;
    }
    let is_installed =
        |name: &&&str| ["include", "include/cccl"].iter().any(|it| toolkit.0.join(it).join(name).exists());
    COSTLY.iter().filter(is_installed).try_for_each(|name| restore(&folder.join(SKIPPED).join(name), b""))?;
    HEADERS.iter().try_for_each(|(name, text)| restore(&folder.join(name), text.as_bytes()))?;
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
