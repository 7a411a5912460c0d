//! What the functions of the CUDA runtime and the C library do, by name.

use super::tensors::{self, TensorCall};
use crate::names;

pub const PUSH_CONFIGURATION: &str = "__cudaPushCallConfiguration";

/// Without a version or per-thread-stream suffix, and without mangling.
pub fn plain(symbol: &str) -> &str {
    let mangled = symbol.strip_prefix("_ZL").or_else(|| symbol.strip_prefix("_Z"));
    let unmangled = mangled.and_then(|rest| {
        let name = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        name.get(..rest[..rest.len() - name.len()].parse().ok()?).filter(|name| name.starts_with("cuda"))
    });
    ["_ptsz", "_ptds", "_v2"].iter().fold(unmangled.unwrap_or(symbol), |name, suffix| name.trim_end_matches(suffix))
}

/// These take `kernel, grid xy, grid z, block xy, block z, arguments, shared bytes, stream`.
pub fn is_launch(symbol: &str) -> bool {
    !symbol.starts_with("_Z") && matches!(plain(symbol), "cudaLaunchKernel" | "cudaLaunchCooperativeKernel")
}

/// Takes `configuration, kernel, arguments`.
pub fn is_extended_launch(symbol: &str) -> bool {
    plain(symbol) == "cudaLaunchKernelExC"
}

/// Takes a `cudaKernelNodeParams` last.
pub fn is_graph_node(symbol: &str) -> bool {
    matches!(symbol, "cudaGraphAddKernelNode" | "cudaGraphKernelNodeSetParams" | "cudaGraphExecKernelNodeSetParams")
}

pub fn starts_launch(symbol: &str) -> bool {
    symbol == PUSH_CONFIGURATION || is_launch(symbol) || is_extended_launch(symbol) || is_graph_node(symbol)
}

pub fn is_stub(symbol: &str) -> bool {
    symbol.contains(names::STUB)
}

/// Functions with a body that is better not read.
pub fn is_modelled(symbol: &str) -> bool {
    is_stub(symbol)
        || tensors::classify(symbol).is_some()
        || plain(symbol).starts_with("cudaOccupancyMaxPotentialBlockSize")
}

/// Takes a kernel's address, and neither keeps it nor launches it out of sight.
pub fn only_names_kernel(symbol: &str) -> bool {
    let queries = ["cudaFunc", "cudaOccupancy", "__cudaRegister"];
    starts_launch(symbol) || queries.iter().any(|start| plain(symbol).starts_with(start))
}

/// Stores the address of a new buffer through its first argument. Gives the argument with the size, if one has it.
pub fn device_allocator(symbol: &str) -> Option<Option<usize>> {
    match plain(symbol) {
        "cudaMalloc"
        | "cudaMallocManaged"
        | "cudaMallocHost"
        | "cudaHostAlloc"
        | "cudaMallocAsync"
        | "cuMemAlloc"
        | "cudaMallocFromPoolAsync" => Some(Some(1)),
        "cudaMallocPitch" => Some(None),
        _ => None,
    }
}

pub fn is_host_allocator(symbol: &str) -> bool {
    matches!(symbol, "malloc" | "calloc" | "aligned_alloc" | "_Znwm" | "_Znam")
}

/// Whether a call may write through its `index`th argument.
pub fn may_write(symbol: &str, index: usize) -> bool {
    // Torch's own code takes tensors by constant reference, and gives its result through the first argument.
    match tensors::classify(symbol) {
        Some(call) => {
            return index == 0 && matches!(call, TensorCall::Fresh(_) | TensorCall::FreshLike | TensorCall::Contiguous);
        }
        None if symbol.starts_with("_ZN2at4_ops") => return index == 0,
        None => {}
    }
    let name = plain(symbol);
    let begins = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    if begins(&["cudaMemcpy", "cudaMemset", "llvm.mem", "memcpy", "memset", "snprintf", "sprintf", "fread"]) {
        return index == 0;
    }
    let readers = ["llvm.lifetime", "cudaLaunch", "cudaFree", "cudaMemPrefetch", "cudaMemAdvise", "_ZdlPv", "_ZdaPv"];
    let is_const_method = index == 0 && name.starts_with("_ZNK");
    !(begins(&readers)
        || (is_graph_node(name) && index > 0)
        || is_const_method
        || matches!(name, "printf" | "fprintf" | "puts" | "fwrite" | "free" | "strlen"))
}

/// A library's function does not know the program's own global variables.
pub fn is_foreign(symbol: &str) -> bool {
    let starts = ["llvm.", "__", "cu", "nvtx", "_ZNS", "_ZNKS", "_ZS", "_Zn", "_Zd", "str", "mem", "omp_"];
    let names = "printf fprintf sprintf snprintf puts putchar fflush malloc calloc realloc free rand srand atoi atol \
        atof time clock gettimeofday clock_gettime fopen fclose fread fwrite fgets getenv exit abs";
    starts.iter().any(|start| plain(symbol).starts_with(start))
        || tensors::is_from_torch(symbol)
        || names.split(' ').any(|name| name == symbol)
        || cufix_ir::Math::named(symbol.trim_end_matches('f')).is_some()
}

/// The least, the usual and the greatest value of a field of `cudaDeviceProp` on current GPUs, or on those of one architecture.
pub fn device_property(field: &str, arch: Option<u64>) -> Option<[u64; 3]> {
    // The threads, and the kilobytes of shared memory, of one multiprocessor.
    let limits = match arch {
        Some(70) => Some((2048, 96)),
        Some(75) => Some((1024, 64)),
        Some(80) => Some((2048, 164)),
        Some(86 | 89) => Some((1536, 100)),
        Some(90 | 100) => Some((2048, 228)),
        _ => None,
    };
    match (field, limits) {
        ("maxThreadsPerMultiProcessor", Some((threads, _))) => return Some([threads; 3]),
        ("sharedMemPerMultiprocessor", Some((_, shared))) => return Some([shared << 10; 3]),
        // From sm_80 on the driver keeps a kilobyte.
        ("sharedMemPerBlockOptin", Some((_, shared))) => {
            return Some([(shared - u64::from(arch >= Some(80))) << 10; 3]);
        }
        _ => {}
    }
    Some(match field {
        "major" => [arch? / 10; 3],
        "minor" => [arch? % 10; 3],
        "maxGridY" | "maxGridZ" => [65_535; 3],
        "warpSize" => [32; 3],
        "maxThreadsPerBlock" | "maxThreadsDim" => [1024; 3],
        "maxGridSize" => [i32::MAX as u64; 3],
        "sharedMemPerBlock" => [48 << 10; 3],
        "multiProcessorCount" => [1, 4, 1024],
        "blocksPerMultiProcessor" => [0, 1, 32],
        "maxThreadsPerMultiProcessor" => [1024, 2048, 2048],
        "sharedMemPerMultiprocessor" | "sharedMemPerBlockOptin" => [48 << 10, 163 << 10, 1 << 20],
        _ => return None,
    })
}

/// The field of `cudaDeviceProp` that a `cudaDeviceAttr` stands for.
pub fn device_attribute(attribute: u64) -> Option<&'static str> {
    Some(match attribute {
        1 => "maxThreadsPerBlock",
        8 => "sharedMemPerBlock",
        10 => "warpSize",
        16 => "multiProcessorCount",
        39 => "maxThreadsPerMultiProcessor",
        5 => "maxGridSize",
        6 => "maxGridY",
        7 => "maxGridZ",
        75 => "major",
        76 => "minor",
        81 => "sharedMemPerMultiprocessor",
        97 => "sharedMemPerBlockOptin",
        _ => return None,
    })
}
