//! What library functions do with their pointer arguments, by their exact names.
//!
//! A function that is listed here runs none of the program's code. One that is not may write and keep all that it
//! is handed, so a missing name costs only precision.

use std::sync::LazyLock;

use regex::bytes::Regex;
use rustc_hash::FxHashMap;

use super::{library, torch_calls};
use crate::llvm::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// From the pointer onwards.
    Onwards,
    Bytes(u64),
    /// As many bytes as the third argument says.
    Counted,
    /// The object that a C++ reference names. Plain pointers are only read.
    Referenced,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Model {
    /// One bit for each argument that is written through. The last stands for all the rest.
    written: u8,
    pub extent: Extent,
    /// What the other arguments point at goes to where the first does.
    pub copies: bool,
    /// The write may come after the call has returned, and again when a graph is replayed.
    pub is_deferred: bool,
    /// It leaves a pointer into its first argument where its second points.
    pub marks_end: bool,
}

impl Model {
    pub fn writes(self, argument: usize) -> bool {
        self.written >> argument.min(7) & 1 != 0
    }
}

const fn writing(written: u8, extent: Extent) -> Model {
    Model { written, extent, copies: false, is_deferred: false, marks_end: false }
}

const fn copying(extent: Extent, is_deferred: bool) -> Model {
    Model { copies: true, is_deferred, ..writing(1, extent) }
}

const READS: Model = writing(0, Extent::Onwards);

const C_READERS: &str = "printf fprintf vprintf vfprintf puts fputs putchar putc fputc perror fflush fopen fclose \
    fwrite fseek ftell rewind feof ferror fgetc getc getchar free strlen strcmp strncmp strcasecmp strncasecmp strchr \
    strrchr strstr strdup strerror memcmp memchr atoi atol atoll atof getenv rand srand random srandom drand48 \
    lrand48 srand48 clock difftime sleep usleep exit abort atexit abs labs llabs tolower toupper isdigit isalpha \
    isspace __errno_location __assert_fail __printf_chk __fprintf_chk __cxa_atexit __cxa_thread_atexit \
    __cxa_allocate_exception __cxa_free_exception __cxa_begin_catch __cxa_rethrow \
    __cxa_get_exception_ptr __cxa_pure_virtual __cxa_bad_cast __cxa_bad_typeid __cxa_throw_bad_array_new_length \
    __dynamic_cast _ZSt9terminatev _ZdlPv _ZdlPvm _ZdaPv _ZdaPvm _ZdlPvSt11align_val_t _ZdlPvmSt11align_val_t \
    llvm.lifetime llvm.invariant llvm.prefetch llvm.objectsize llvm.stackrestore llvm.eh llvm.threadlocal";

/// Each has variants that end in `f` and `l`.
const C_MATH: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 exp10 expm1 \
    fabs fdim floor fma fmax fmin fmod hypot ilogb ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround \
    nan nearbyint nextafter pow remainder rint round rsqrt scalbn sin sinh sqrt tan tanh tgamma trunc";

/// The allocators are here since `prepare` has made their stores plain.
const RUNTIME_READERS: &str = "cudaMalloc cudaMallocManaged cudaMallocHost cudaHostAlloc cudaMallocAsync cuMemAlloc \
    cudaMallocFromPoolAsync cudaFree cudaFreeHost cudaFreeAsync cudaFreeArray cudaMemPrefetchAsync cudaMemAdvise \
    cudaStreamAttachMemAsync cudaGetLastError cudaPeekAtLastError cudaGetErrorString cudaGetErrorName cudaSetDevice \
    cudaSetDeviceFlags cudaDeviceReset cudaDeviceSynchronize cudaThreadSynchronize cudaDeviceSetLimit \
    cudaDeviceSetCacheConfig cudaDeviceSetSharedMemConfig cudaDeviceEnablePeerAccess cudaStreamSynchronize \
    cudaStreamQuery cudaStreamDestroy cudaStreamWaitEvent cudaStreamSetAttribute cudaStreamBeginCapture \
    cudaEventRecord cudaEventQuery cudaEventSynchronize cudaEventDestroy cudaFuncSetAttribute cudaFuncSetCacheConfig \
    cudaFuncSetSharedMemConfig cudaDestroyTextureObject cudaDestroySurfaceObject cudaCreateChannelDesc \
    cudaGraphDestroy cudaGraphExecDestroy cudaProfilerStart cudaProfilerStop __cudaPushCallConfiguration \
    __cudaRegisterFunction __cudaRegisterVar";

const C_FUNCTIONS: [(Model, &str); 22] = [
    (READS, C_READERS),
    (READS, RUNTIME_READERS),
    (copying(Extent::Counted, false), "llvm.memcpy llvm.memmove memcpy memmove cudaMemcpy"),
    (copying(Extent::Counted, true), "cudaMemcpyAsync"),
    (copying(Extent::Onwards, false), "cudaMemcpy2D cudaMemcpyPeer cudaMemcpyToSymbol cudaMemcpyFromSymbol"),
    (
        copying(Extent::Onwards, true),
        "cudaMemcpy2DAsync cudaMemcpyPeerAsync cudaMemcpyToSymbolAsync cudaMemcpyFromSymbolAsync",
    ),
    (writing(1, Extent::Counted), "llvm.memset memset strncpy cudaMemset"),
    (Model { is_deferred: true, ..writing(1, Extent::Counted) }, "cudaMemsetAsync"),
    (
        writing(1, Extent::Bytes(4)),
        "cudaGetDevice cudaGetDeviceCount cudaDeviceGetAttribute cudaDeviceCanAccessPeer cudaEventElapsedTime \
         cudaDriverGetVersion cudaRuntimeGetVersion cudaOccupancyMaxActiveBlocksPerMultiprocessor \
         cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
    ),
    (
        writing(0b11, Extent::Bytes(4)),
        "cudaOccupancyMaxPotentialBlockSize cudaOccupancyMaxPotentialBlockSizeWithFlags cudaDeviceGetStreamPriorityRange",
    ),
    (
        writing(1, Extent::Bytes(8)),
        "cudaEventCreate cudaEventCreateWithFlags cudaStreamCreate cudaStreamCreateWithFlags cudaDeviceGetLimit \
         cudaStreamCreateWithPriority cudaMallocArray cudaMalloc3DArray cudaCreateTextureObject cudaGraphCreate \
         cudaCreateSurfaceObject time __cxa_guard_acquire __cxa_guard_release __cxa_guard_abort",
    ),
    (writing(0b11, Extent::Bytes(8)), "cudaMemGetInfo"),
    (writing(0b10, Extent::Bytes(8)), "cudaMallocPitch cudaStreamEndCapture frexp frexpf modf modff"),
    (Model { marks_end: true, ..writing(0b10, Extent::Bytes(8)) }, "strtol strtoul strtoll strtoull strtod strtof"),
    (writing(0b11, Extent::Bytes(16)), "gettimeofday clock_gettime"),
    (
        writing(1, Extent::Onwards),
        "cudaGetDeviceProperties cudaFuncGetAttributes cudaPointerGetAttributes cudaMemset2D sprintf snprintf vsprintf \
         vsnprintf strcpy strcat strncat fread fgets",
    ),
    (
        writing(1, Extent::Bytes(128)),
        "cuTensorMapEncodeTiled cuTensorMapEncodeIm2col cuTensorMapEncodeIm2colWide cuTensorMapReplaceAddress",
    ),
    (writing(0b1010, Extent::Bytes(8)), "cudaGetDriverEntryPoint"),
    (writing(0b10010, Extent::Bytes(8)), "cudaGetDriverEntryPointByVersion cuGetProcAddress"),
    (writing(!0, Extent::Onwards), "__cudaPopCallConfiguration"),
    (writing(!0b1, Extent::Onwards), "scanf"),
    (writing(!0b11, Extent::Onwards), "fscanf sscanf"),
];

/// Classes and functions of namespace `std`, as they are mangled. No size is read back from a stream's own state.
const CPP_FUNCTIONS: [(Model, &str); 3] = [
    (
        READS,
        "So ls 4endl 5flush 16__ostream_insert 8ios_base 9basic_ios 5ctype 6locale 6chrono Sa 13random_device \
         14basic_ofstream 14basic_ifstream 13basic_fstream 7__cxx1119basic_ostringstream \
         7__cxx1118basic_stringstream 7__cxx1119basic_istringstream",
    ),
    (writing(!0b1, Extent::Onwards), "Si rs 7getline"),
    (writing(!0, Extent::Referenced), "7__cxx1112basic_string"),
];

static BY_NAME: LazyLock<FxHashMap<String, Model>> = LazyLock::new(|| {
    let listed = C_FUNCTIONS.iter().flat_map(|&(model, names)| names.split(' ').map(move |it| (it.to_owned(), model)));
    let math = C_MATH.split(' ').flat_map(|name| ["", "f", "l"].map(|suffix| (format!("{name}{suffix}"), READS)));
    listed.chain(math).collect()
});

/// For a function that the program only declares, or whose body is not read.
pub fn of(symbol: &str) -> Option<Model> {
    if let Some(&listed) = BY_NAME.get(library::plain(symbol)) {
        return Some(listed);
    } else if torch_calls::is_from_torch(symbol) {
        return Some(writing(torch_calls::written_arguments(symbol), Extent::Onwards));
    } else if symbol.starts_with("llvm.") {
        return Some(writing(!0, Extent::Onwards));
    }
    let name = library::within_std(symbol)?;
    let (model, _) = CPP_FUNCTIONS.iter().find(|(_, owners)| owners.split(' ').any(|owner| name.starts_with(owner)))?;
    Some(*model)
}

/// The rare features of a program that make output functions do more than their models say.
#[derive(Clone, Copy)]
pub struct OutputQuirks {
    /// A format holds `%n`.
    counts_output: bool,
    /// A class is derived from `std::streambuf`.
    has_stream_buffer: bool,
}

impl OutputQuirks {
    pub fn of(globals: &[Value]) -> OutputQuirks {
        static COUNT: LazyLock<Regex> = LazyLock::new(|| Regex::new("%[0-9$]*[hljzt]*n").expect("a fixed pattern"));
        let mut texts = globals.iter().filter_map(|global| global.initializer()?.string());
        OutputQuirks {
            counts_output: texts.any(|text| COUNT.is_match(text.as_bytes())),
            has_stream_buffer: globals.iter().any(|global| global.name().starts_with("_ZTISt15basic_streambuf")),
        }
    }

    pub fn void_model_of(self, symbol: &str) -> bool {
        (self.counts_output && symbol.contains("printf"))
            || (self.has_stream_buffer && library::within_std(symbol).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_are_known() {
        for known in ["cudaFree", "cudaMemcpy_ptds", "__isoc99_sscanf", "llvm.memcpy.p0.p0.i64", "_ZNSolsEi", "logf"] {
            assert!(of(known).is_some(), "{known}");
        }
        for other in ["cudaFreeAll", "_Z8cudaFreePi", "customize", "stretch", "memorize", "_ZNSt6thread4joinEv"] {
            assert!(of(other).is_none(), "{other}");
        }
    }
}
