//! The library functions that the slicer knows by name: those that launch, and those that allocate.

use super::torch_calls;
use crate::names;

pub const PUSH_CONFIGURATION: &str = "__cudaPushCallConfiguration";
/// Takes the size, if it is known, and gives a new buffer. `prepare` puts it where CUDA's allocators are called.
pub const DEVICE_ALLOCATOR: &str = "__cufix_allocate";

/// The driver's functions that fill in a tensor map.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoder {
    Tiled,
    Im2col,
    Im2colWide,
}

impl Encoder {
    /// Each with its name, and its parameters: `p` for a pointer and `i` for 32 bits.
    pub const ALL: [(Encoder, &str, &str); 3] = [
        (Encoder::Tiled, "cuTensorMapEncodeTiled", "piipppppiiii"),
        (Encoder::Im2col, "cuTensorMapEncodeIm2col", "piipppppiipiiii"),
        (Encoder::Im2colWide, "cuTensorMapEncodeIm2colWide", "piipppiiiipiiiii"),
    ];

    pub fn named(name: &str) -> Option<Encoder> {
        Encoder::ALL.into_iter().find(|(_, known, _)| *known == name).map(|(encoder, ..)| encoder)
    }
}

/// The name that a manual gives: without the suffixes and prefixes of versions, or the types of an intrinsic.
pub fn plain(symbol: &str) -> &str {
    if symbol.starts_with("llvm.") {
        return symbol.match_indices('.').nth(1).map_or(symbol, |(end, _)| &symbol[..end]);
    }
    let name = ["__isoc99_", "__isoc23_"].iter().find_map(|prefix| symbol.strip_prefix(prefix));
    let name = name.or_else(|| block_size_query(symbol)).unwrap_or(symbol);
    ["_ptsz", "_ptds", "_v2"].iter().fold(name, |name, suffix| name.strip_suffix(suffix).unwrap_or(name))
}

/// These are templates in the runtime's header.
pub fn block_size_query(symbol: &str) -> Option<&'static str> {
    let rest = symbol.strip_prefix("_ZL").or_else(|| symbol.strip_prefix("_Z"))?;
    let queries = ["34cudaOccupancyMaxPotentialBlockSize", "43cudaOccupancyMaxPotentialBlockSizeWithFlags"];
    queries.into_iter().find(|query| rest.starts_with(query)).map(|query| &query[2..])
}

/// What follows the namespace in the mangled name of a member of `std`.
pub fn within_std(symbol: &str) -> Option<&str> {
    let name = symbol.strip_prefix("_Z")?.trim_start_matches(['N', 'K', 'V', 'R', 'O']);
    // A few classes have abbreviations of their own.
    name.strip_prefix("St").or(["Sa", "Sd", "Si", "So", "Ss"].contains(&name.get(..2)?).then_some(name))
}

/// These take `kernel, grid xy, grid z, block xy, block z, arguments, shared bytes, stream`.
pub fn is_launch(symbol: &str) -> bool {
    matches!(plain(symbol), "cudaLaunchKernel" | "cudaLaunchCooperativeKernel")
}

/// Takes `configuration, kernel, arguments`.
pub fn is_extended_launch(symbol: &str) -> bool {
    plain(symbol) == "cudaLaunchKernelExC"
}

/// Takes a `cudaKernelNodeParams` last.
pub fn is_graph_node(symbol: &str) -> bool {
    matches!(symbol, "cudaGraphAddKernelNode" | "cudaGraphKernelNodeSetParams" | "cudaGraphExecKernelNodeSetParams")
}

/// For a function that launches: how many pointers lead from its own arguments to the kernel's.
pub fn launch_indirection(symbol: &str) -> Option<u8> {
    match symbol {
        _ if is_stub(symbol) => Some(0),
        _ if is_launch(symbol) || is_extended_launch(symbol) => Some(2),
        _ => is_graph_node(symbol).then_some(3),
    }
}

pub fn starts_launch(symbol: &str) -> bool {
    symbol == PUSH_CONFIGURATION || is_launch(symbol) || is_extended_launch(symbol) || is_graph_node(symbol)
}

pub fn is_stub(symbol: &str) -> bool {
    symbol.contains(names::STUB)
}

/// Functions with a body that is better not read.
pub fn is_modelled(symbol: &str) -> bool {
    is_stub(symbol) || torch_calls::classify(symbol).is_some() || block_size_query(symbol).is_some()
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

pub fn is_allocator(symbol: &str) -> bool {
    matches!(
        symbol,
        DEVICE_ALLOCATOR | "malloc" | "calloc" | "aligned_alloc" | "_Znwm" | "_Znam" | "_ZnwmSt11align_val_t"
    )
}

pub fn returns_twice(symbol: &str) -> bool {
    matches!(symbol, "setjmp" | "_setjmp" | "sigsetjmp" | "__sigsetjmp" | "getcontext" | "swapcontext" | "vfork")
}
