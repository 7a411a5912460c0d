//! What a first look at a file adds to its prelude: the costly headers that it includes, and its architecture.

use std::sync::{Arc, LazyLock};

use cufix_ir::Target;
use regex::bytes::Regex;

use super::files::Sources;
use super::hip_headers;
use crate::flags::Flags;
use crate::toolchain::is_toolkit_folder;
use crate::torch::Torch;

const CUB: &str = "cub/cub.cuh";
/// Each takes clang a second or so. None of them depends on what stands before it, but for the macros below.
pub const COSTLY: [&str; 13] = [
    "cuda_fp16.h",
    "cuda_bf16.h",
    "cuda_fp8.h",
    "mma.h",
    "cooperative_groups.h",
    "cooperative_groups/reduce.h",
    "cooperative_groups/scan.h",
    "cooperative_groups/memcpy_async.h",
    "cuda/atomic",
    "cuda/barrier",
    "cuda/pipeline",
    CUB,
    "curand_kernel.h",
];

static CONFIGURES_THEM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"#\s*(define|undef)\s+(_CG|__CUDA|CUDA_NO|CUB_|THRUST_|_?CCCL|_?LIBCUDACXX|QUALIFIERS)")
        .expect("a fixed pattern")
});

#[derive(Clone, Debug, Default)]
pub struct Extras {
    /// Some of [`COSTLY`].
    pub headers: Vec<&'static str>,
    pub torch: Option<Arc<Torch>>,
    /// Whether `half` keeps the operators and conversions that PyTorch's build turns off by default.
    pub has_half_operators: bool,
    /// What follows `sm_`, if no flag names an architecture and the file's instructions call for one.
    pub arch: Option<&'static str>,
    pub target: Target,
}

impl Extras {
    /// The costly headers that a first look at a file skipped, unless the project has its own or configures them.
    pub fn costly_in(skipped: &[String], sources: &Sources, flags: &Flags) -> Vec<&'static str> {
        let mut folders = flags.includes.iter().chain(&flags.system_includes).filter(|it| !is_toolkit_folder(it));
        let has_own = folders.any(|folder| ["cuda/std", "cub", "thrust"].iter().any(|name| folder.join(name).is_dir()));
        let configures = sources.values().any(|source| CONFIGURES_THEM.is_match(&source.text.bytes));
        COSTLY.into_iter().filter(|name| !has_own && !configures && skipped.iter().any(|it| it == name)).collect()
    }

    /// Whether a few lines of the file can ask for a great many instantiations.
    pub fn has_template_library(&self) -> bool {
        self.torch.is_some() || self.headers.contains(&CUB)
    }

    /// The text of the file that is precompiled.
    pub fn text(&self) -> String {
        let headers = self.torch.iter().flat_map(|_| Torch::HEADERS).chain(self.headers.iter().copied());
        let hip = self.target.is_hip().then_some(hip_headers::RUNTIME);
        hip.into_iter().chain(headers).map(|name| format!("#include <{name}>\n")).collect()
    }
}
