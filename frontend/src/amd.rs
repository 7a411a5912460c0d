//! AMD's GPU architectures: the size of their wavefronts, and what hipcc defines for each.

use cufix_ir::AmdGpu;

pub const PREFIX: &str = "gfx";
pub const PLATFORM: &str = "__HIP_PLATFORM_AMD__";
/// The macro that `-mwavefrontsize64` stands as among the flags.
pub const WIDE_WAVEFRONTS: &str = "__CUFIX_WAVEFRONTSIZE64";
/// With the wider wavefronts, on which code from CUDA most often goes wrong.
pub const DEFAULT: AmdGpu = AmdGpu { name: "gfx90a", lanes: 64, is_default: true, is_lockstep: true };

/// By the lanes of a wavefront, and from old to new.
const NAMES: [(usize, &str); 2] = [
    (
        32,
        "gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx1100 gfx1101 \
         gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1200 gfx1201",
    ),
    (64, "gfx801 gfx802 gfx803 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx940 gfx941 gfx942 gfx950"),
];

fn all() -> impl Iterator<Item = AmdGpu> {
    let gpu = |lanes, name| AmdGpu { name, lanes, is_default: false, is_lockstep: true };
    NAMES.into_iter().flat_map(move |(lanes, names)| names.split_whitespace().map(move |name| gpu(lanes, name)))
}

pub fn gpu(name: &str) -> Result<AmdGpu, String> {
    all().find(|gpu| gpu.name == name).ok_or_else(|| {
        let known = Vec::from_iter(all().map(|gpu| gpu.name)).join(", ");
        format!("`{name}` is none of the AMD architectures that cufix knows: {known}")
    })
}

/// The greatest is analysed when a command names several. One that is not known comes last, and NVIDIA's after it.
pub fn rank(name: &str) -> Option<Option<usize>> {
    name.starts_with(PREFIX).then(|| all().position(|gpu| gpu.name == name))
}

/// The flags that define what depends on the architecture. `hip/amd/platform.h` defines the rest.
pub fn macros(gpu: AmdGpu, is_device: bool) -> Vec<String> {
    let AmdGpu { name, lanes, .. } = gpu;
    let mut flags = vec![format!("-D__CUFIX_LANES={lanes}")];
    if is_device {
        let family = &name[PREFIX.len()..name.len() - 2];
        flags.extend([
            format!("-D__{name}__"),
            format!("-D__GFX{family}__"),
            format!("-D__amdgcn_processor__=\"{name}\""),
        ]);
    }
    flags
}
