//! What stands in for the headers and names of libraries that are not installed.

/// Kernels rely on the types that these headers bring in, so they cannot be taken as empty.
pub fn headers() -> impl Iterator<Item = (&'static str, String)> {
    const NUMBERS: &str = "#include <cuComplex.h>\n#include <library_types.h>\n#include <stdint.h>\n";
    const HALVES: &str = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n";
    const FOURIER: &str = "typedef float cufftReal;\ntypedef double cufftDoubleReal;\ntypedef cuComplex cufftComplex;\n\
        typedef cuDoubleComplex cufftDoubleComplex;\ntypedef int cufftHandle;\n";
    // Nearly every user of cuBLAS checks its status, and an unknown type there hides the calls from the first attempt.
    const BLAS: &str = "typedef int cublasStatus_t;\n#define CUBLAS_STATUS_SUCCESS 0\n";
    // Without the macro, a program that passes device memory to MPI stops at its own check.
    const CUDA_AWARE: &str = "#define MPIX_CUDA_AWARE_SUPPORT 1\nextern \"C\" int MPIX_Query_cuda_support(void);\n";
    let contents: [(&str, &[&str]); 12] = [
        ("mpi-ext.h", &[CUDA_AWARE]),
        ("cublas_v2.h", &[NUMBERS, HALVES, BLAS]),
        ("cublas.h", &[NUMBERS, HALVES]),
        ("cublasLt.h", &["#include <cublas_v2.h>\n"]),
        ("cublasXt.h", &["#include <cublas_v2.h>\n"]),
        ("cusolverDn.h", &["#include <cublas_v2.h>\n"]),
        ("cusolverSp.h", &["#include <cublas_v2.h>\n"]),
        ("cusparse.h", &[NUMBERS, "#include <cuda_fp16.h>\n"]),
        ("cusparse_v2.h", &["#include <cusparse.h>\n"]),
        ("cufft.h", &[NUMBERS, FOURIER]),
        ("cufftXt.h", &["#include <cufft.h>\n"]),
        ("nccl.h", &[HALVES]),
    ];
    contents.into_iter().map(|(name, parts)| (name, format!("#pragma once\n{}", parts.concat())))
}

/// Whether the header is of a well-known library, which gives its includer no kernel.
pub fn is_host_library(name: &str) -> bool {
    const OTHERS: &str = "cudnn.h curand.h curand_kernel.h cuda_profiler_api.h nvToolsExt.h nvtx3 nvml.h nvrtc.h npp.h nvjpeg.h \
        mpi.h omp.h windows.h Python.h GL GLFW gtest opencv2 pybind11 hipblas hipblas.h hipblaslt hipfft hipfft.h hiprand \
        hiprand.h hipsolver hipsparse hipsparse.h miopen rccl rccl.h rocblas rocblas.h rocfft rocrand rocsolver rocsparse \
        roctracer roctx.h";
    let first = name.split('/').next().unwrap_or(name);
    headers().any(|(known, _)| known == name) || OTHERS.split_whitespace().any(|known| known == first)
}

/// Whether the name is like those of CMake's `generate_export_header`, which only set a symbol's visibility.
pub fn is_export_macro(name: &str) -> bool {
    !name.contains(char::is_lowercase) && ["_EXPORT", "_API", "_DEPRECATED"].iter().any(|end| name.ends_with(end))
}

/// Whether the name is like those of HIP's runtime, and not like `hipblasCreate`.
fn is_of_hip(name: &str) -> bool {
    name.strip_prefix("hip").is_some_and(|rest| rest.starts_with(char::is_uppercase))
}

/// How an undeclared name is used.
#[derive(Clone, Copy)]
pub enum Role {
    Type,
    Function,
    Value,
}

/// A declaration that only host code can make use of, so that no kernel runs on a made-up meaning.
pub fn declaration(name: &str, role: Role) -> String {
    match role {
        Role::Type => format!(
            "struct {name} {{ long value; {name}() = default; template <class T> {name}(T) : value(__cufix_unknown(0)) {{}} \
             operator long() const {{ return value; }} }};\n"
        ),
        Role::Function => {
            let result = if name.starts_with("cuda") || is_of_hip(name) { "cudaError_t" } else { "int" };
            let body = format!("return ({result})__cufix_unknown(0, __cufix_pointer(a)...);");
            format!("template <class... A> {result} {name}(const A &...a) {{ {body} }}\n")
        }
        Role::Value => format!("extern int {name};\n"),
    }
}
