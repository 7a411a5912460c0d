//! The headers that present CUDA's to HIP code, by their path in HIP's support folder.
//!
//! clang compiles for NVIDIA's target either way. For an AMD GPU, NVIDIA's warp operations are renamed out of the way,
//! and nvcc's macros are defined only while one of NVIDIA's headers is read.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cufix_ir::Target;
use regex::Regex;

use super::files::SYSTEM_HEADER;
use crate::cache::digest;

const COMMON: &str = "common";
const AMD: &str = "amd";
const NVIDIA: &str = "nvidia";
/// Goes into the prelude.
pub const RUNTIME: &str = "cufix_hip.h";
pub const LANE: &str = "cufix_hip_lane.h";

pub const WRITTEN: [(&str, &str, &str); 11] = [
    (COMMON, RUNTIME, include_str!("../../include/hip/runtime.h")),
    (COMMON, LANE, include_str!("../../include/hip/lane.h")),
    (COMMON, "hip/hip_bfloat16.h", include_str!("../../include/hip/bfloat16.h")),
    (NVIDIA, "cufix_hip_platform.h", include_str!("../../include/hip/nvidia.h")),
    (AMD, "cufix_hip_platform.h", include_str!("../../include/hip/amd/platform.h")),
    (AMD, "cufix_hip_atomics.h", include_str!("../../include/hip/amd/atomics.h")),
    (AMD, "cufix_hip_builtins.h", include_str!("../../include/hip/amd/builtins.h")),
    (AMD, "cufix_hip_vectors.h", include_str!("../../include/hip/amd/vectors.h")),
    (AMD, "cufix_hip_wavefront.h", include_str!("../../include/hip/amd/wavefront.h")),
    (AMD, "hip/hip_cooperative_groups.h", include_str!("../../include/hip/amd/groups.h")),
    (AMD, "hipcub/hipcub.hpp", include_str!("../../include/hip/amd/hipcub.h")),
];

/// HIP's headers that the prelude has covered already.
const COVERED: &str = "hip_runtime.h hip_runtime_api.h hip_common.h hip_version.h hip_vector_types.h hip_texture_types.h \
    hip_profile.h hip_ext.h channel_descriptor.h device_functions.h driver_types.h library_types.h math_functions.h \
    surface_types.h texture_types.h amd_detail/amd_device_functions.h amd_detail/amd_hip_atomic.h \
    amd_detail/amd_hip_runtime.h amd_detail/amd_hip_unsafe_atomics.h amd_detail/amd_hip_vector_types.h \
    amd_detail/amd_warp_functions.h amd_detail/amd_warp_sync_functions.h amd_detail/host_defines.h";

/// How some names start in CUDA, and in HIP.
type Prefixes<'a> = &'a [(&'a str, &'a str)];

/// HIP's names for a header, the CUDA header behind them with those that it includes, and how their names start in each.
const COUNTERPARTS: [(&str, &str, Prefixes); 7] = [
    ("hip/hip_fp16.h hip/amd_detail/amd_hip_fp16.h", "cuda_fp16.h", &[]),
    ("hip/hip_bf16.h hip/amd_detail/amd_hip_bf16.h", "cuda_bf16.h", &[("__nv_bfloat16", "__hip_bfloat16")]),
    (
        "hip/hip_fp8.h",
        "cuda_fp8.h cuda_bf16.h",
        &[
            ("__nv_fp8", "__hip_fp8"),
            ("__nv_bfloat16", "__hip_bfloat16"),
            ("__nv_cvt_", "__hip_cvt_"),
            ("__NV_", "__HIP_"),
        ],
    ),
    ("hip/hip_complex.h", "cuComplex.h", &[("cu", "hip"), ("make_cu", "make_hip")]),
    ("hip/hip_cooperative_groups.h", "cooperative_groups.h", &[]),
    ("hip/hip_math_constants.h", "math_constants.h", &[("CUDART_", "HIP_")]),
    (
        "hiprand/hiprand_kernel.h hiprand_kernel.h",
        "curand_kernel.h curand_normal.h curand_uniform.h curand_philox4x32_x.h",
        &[("curand", "hiprand")],
    ),
];
const RUNTIME_HEADERS: [&str; 7] = [
    "cuda_runtime.h",
    "cuda_runtime_api.h",
    "channel_descriptor.h",
    "driver_types.h",
    "library_types.h",
    "surface_types.h",
    "texture_types.h",
];
const RUNTIME_NAMES: [(&str, &str); 5] = [
    ("CUDA_R_", "HIP_R_"),
    ("CUDA_C_", "HIP_C_"),
    ("cuda", "hip"),
    ("cudaDevAttr", "hipDeviceAttribute"),
    ("make_cuda", "make_hip"),
];

/// Those that hipcc does not define, each with its value in NVIDIA's headers and whether only the device side has it.
const NVCC_MACROS: [(&str, &str, bool); 6] = [
    ("__CUDA__", "1", false),
    ("__CUDACC__", "1", false),
    ("__NVCC__", "1", false),
    ("__CUDA_ARCH_LIST__", "800", false),
    ("__CUDA_ARCH__", "800", true),
    ("__NVPTX__", "1", true),
];
const WARP_OPERATIONS: &str = "__shfl __shfl_up __shfl_down __shfl_xor __shfl_sync __shfl_up_sync __shfl_down_sync \
    __shfl_xor_sync __all __any __ballot __all_sync __any_sync __ballot_sync __activemask __syncwarp __match_any_sync \
    __match_all_sync __reduce_add_sync __reduce_min_sync __reduce_max_sync __reduce_and_sync __reduce_or_sync \
    __reduce_xor_sync";
/// The toolkit's headers, and its folders of headers, that code for an AMD GPU may reach.
const REACHED: [&str; 12] = [
    "cooperative_groups.h",
    "cooperative_groups",
    "cuda_fp16.h",
    "cuda_bf16.h",
    "cuda_fp8.h",
    "curand_kernel.h",
    "cub/cub.cuh",
    "cuda",
    "cuda/std",
    "thrust",
    "thrust/iterator",
    "thrust/random",
];
const THRUST_SYSTEM: &str = "THRUST_NAMESPACE_BEGIN namespace cuda {} namespace hip = cuda; THRUST_NAMESPACE_END\n";
const RENAMING_WARP_SIZE: &str = "#define warpSize __cufix_nvidia_warp_size\n";

/// Within the support folder. Its name changes with all that goes into it.
pub static FOLDER: LazyLock<String> =
    LazyLock::new(|| format!("hip-{:016x}", digest(&(WRITTEN, include_str!("hip_headers.rs"))) as u64));

/// They are searched ahead of the user's folders, and so ahead of ROCm's.
pub fn folders(support: &Path, target: Target) -> Vec<PathBuf> {
    let platform = match target {
        Target::Cuda => return Vec::new(),
        Target::HipOnNvidia => NVIDIA,
        Target::Amd(_) => AMD,
    };
    [platform, COMMON].map(|folder| support.join(&*FOLDER).join(folder)).into()
}

/// What a toolkit's include folder gives: each header's folder, name and text.
pub fn derived(include: &Path) -> Vec<(&'static str, String, String)> {
    let mut headers = Vec::new();
    let mut add =
        |folder, name: &str, text: &str| headers.push((folder, name.to_owned(), [SYSTEM_HEADER, text].concat()));
    add(COMMON, "cufix_hip_names.h", &aliases(include, &RUNTIME_HEADERS, &RUNTIME_NAMES));
    COVERED.split_whitespace().for_each(|name| add(COMMON, &format!("hip/{name}"), ""));
    for (names, behind, starts) in COUNTERPARTS {
        let parts = Vec::from_iter(behind.split_whitespace());
        let text = format!("#pragma once\n#include <{}>\n{}", parts[0], aliases(include, &parts, starts));
        names.split_whitespace().for_each(|name| add(COMMON, name, &text));
    }
    add(
        NVIDIA,
        "hipcub/hipcub.hpp",
        "#pragma once\n#include <cub/cub.cuh>\nnamespace hipcub { using namespace cub; }\n",
    );
    for name in ["", "/block", "/warp", "/device", "/thread", "/iterator"]
        .iter()
        .flat_map(|it| files(include, &format!("cub{it}")))
    {
        add(COMMON, &format!("hip{}", name.replace(".cuh", ".hpp")), "#include <hipcub/hipcub.hpp>\n");
    }
    add(COMMON, "hipcub/hipcub_version.hpp", "");

    let (begin, end) = as_nvcc();
    let wrapped = |name: &str| {
        let alias = if name == "thrust/execution_policy.h" { THRUST_SYSTEM } else { "" };
        format!("#include <cufix_nvcc_begin.h>\n#include_next <{name}>\n{alias}#include <cufix_nvcc_end.h>\n")
    };
    add(AMD, "cufix_nvcc_begin.h", &begin);
    add(AMD, "cufix_nvcc_end.h", &end);
    add(AMD, "cufix_hip_undefine.h", &undefining());
    REACHED.iter().flat_map(|path| files(include, path)).for_each(|name| add(AMD, &name, &wrapped(&name)));
    // clang's own headers make `warpSize` 32, and write NVIDIA's shuffles in terms of it.
    let variables =
        "#include <__clang_cuda_builtin_vars.h>\n#undef warpSize\nconstexpr int warpSize = __CUFIX_LANES;\n";
    let (runtime, intrinsics) = ("__clang_cuda_runtime_wrapper.h", "__clang_cuda_intrinsics.h");
    add(AMD, runtime, &format!("{RENAMING_WARP_SIZE}{variables}{}", wrapped(runtime)));
    add(AMD, intrinsics, &format!("{RENAMING_WARP_SIZE}#include_next <{intrinsics}>\n#undef warpSize\n"));
    headers
}

/// Takes nvcc's macros away.
pub fn undefining() -> String {
    NVCC_MACROS.iter().map(|(name, ..)| format!("#undef {name}\n")).collect()
}

/// What goes before and after one of NVIDIA's headers. Ahead of the prelude's end, nvcc's macros are still clang's own.
fn as_nvcc() -> (String, String) {
    let (mut begin, mut end) = (String::new(), String::new());
    let mut set = |condition: &str, name: &str, value: &str| {
        begin += &format!(
            "#if {condition}\n#pragma push_macro(\"{name}\")\n#undef {name}\n#define {name} {value}\n#endif\n"
        );
        end += &format!("#if {condition}\n#pragma pop_macro(\"{name}\")\n#endif\n");
    };
    WARP_OPERATIONS.split_whitespace().for_each(|name| set("1", name, &format!("__cufix_nvidia{name}")));
    set("1", "cooperative_groups", "__cufix_nvidia_groups");
    for (name, value, is_device_only) in NVCC_MACROS {
        set(if is_device_only { "__CUFIX_ON_DEVICE" } else { "defined(__CUFIX_ON_DEVICE)" }, name, value);
    }
    (begin, end)
}

/// A macro for each name in these headers that has one of `starts`, under HIP's name for it.
fn aliases(include: &Path, headers: &[&str], starts: Prefixes) -> String {
    static DEFINITION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\s*#define +(\w+) +([\w(][\w()* ]*)(?:/\*|$)").expect("a fixed pattern"));
    let texts = headers.iter().filter(|_| !starts.is_empty()).filter_map(|name| fs::read(include.join(name)).ok());
    let text = String::from_utf8_lossy(&texts.flatten().collect::<Vec<u8>>()).into_owned();
    // Portable code defines CUDA's names as HIP's, which would leave no meaning to one that is a macro itself.
    let definitions = DEFINITION.captures_iter(&text).map(|it| it.extract().1).map(|[name, value]| (name, value));
    let values = BTreeMap::from_iter(definitions.filter(|(name, value)| !value.contains(&format!("({name}"))));
    let mut names = BTreeMap::new();
    for (cuda, hip) in starts {
        // A short prefix also starts plain words.
        let rest = if cuda.ends_with("cu") || cuda.ends_with("cuda") { r"[A-Z]\w*" } else { r"\w*" };
        let pattern = Regex::new(&format!(r"(?-u)\b{cuda}{rest}")).expect("a fixed pattern");
        names.extend(pattern.find_iter(&text).map(|name| (name.as_str().replacen(cuda, hip, 1), name.as_str())));
    }
    names.iter().map(|(hip, cuda)| format!("#define {hip} {}\n", values.get(cuda).unwrap_or(cuda))).collect()
}

/// The file at this path of the toolkit, or those in the folder there. CUDA 13 keeps some under `cccl`.
fn files(include: &Path, path: &str) -> Vec<String> {
    let Some(found) = [include.join(path), include.join("cccl").join(path)].into_iter().find(|it| it.exists()) else {
        return Vec::new();
    };
    let Ok(entries) = fs::read_dir(found) else { return vec![path.to_owned()] };
    let files = entries.flatten().filter(|entry| entry.path().is_file());
    files.map(|entry| format!("{path}/{}", entry.file_name().display())).collect()
}
