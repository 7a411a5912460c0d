// What nvcc declares in every translation unit and clang does not, and cufix's own markers.
#ifndef CUFIX_COMPAT_H
#define CUFIX_COMPAT_H
#pragma clang system_header

#include <assert.h>
#include <math.h>
#include <new>
#include <stdio.h>
#include <time.h>
#include <type_traits>

#define __NVCC__ 1
#define __NVCC_DIAG_PRAGMA_SUPPORT__ 1
#define __CUDA_API_VER_MAJOR__ __CUDACC_VER_MAJOR__
#define __CUDA_API_VER_MINOR__ __CUDACC_VER_MINOR__
#define __CUDACC_VER_MAJOR__ (CUDA_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDA_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0
#define __CUDACC_EXTENDED_LAMBDA__ 1
#define __CUDACC_RELAXED_CONSTEXPR__ 1
#ifdef __CUDA_ARCH__
#define CUDA_DOUBLE_MATH_FUNCTIONS 1
// Code for an AMD GPU does not see the macro.
constexpr int __cufix_arch = __CUDA_ARCH__;
#endif

// clang accepts `cluster_dims` but does not pass it on for NVPTX.
#ifdef __CUDA_ARCH__
#undef __cluster_dims__
#define __cluster_dims__(...) __attribute__((annotate("cufix.cluster" __VA_OPT__(, ) __VA_ARGS__)))
#endif

#undef __managed__
#define __managed__ __device__

// A gap where a barrier could stand, and a statement that did not compile.
extern "C" __device__ void __cufix_site(unsigned);
extern "C" __host__ __device__ void __cufix_left_out();
// Gives any value, and may write through every pointer that it is handed.
extern "C" __host__ __device__ long __cufix_unknown(int, ...);
template <class T> const volatile void *__cufix_pointer(T *pointer) { return (const volatile void *)pointer; }
template <class T> const volatile void *__cufix_pointer(const T &) { return nullptr; }

// What a name in a contract expands to.
#define __cufix_quoted(...) #__VA_ARGS__
#define __cufix_expansion(...) __cufix_quoted(__VA_ARGS__)

// Stands in for code that did not compile, and may change the variables that it is handed.
struct __cufix_value {
  template <class T> __host__ __device__ operator T() const { return *(T *)__cufix_unknown(0); }
};
template <class T> __host__ __device__ void __cufix_forget(T &variable) { __cufix_unknown(0, (const void *)__builtin_addressof(variable)); }
template <class T> __host__ __device__ void __cufix_forget(const T &) {}
template <class... A> __host__ __device__ __cufix_value __cufix_any(A &...variables) {
  __cufix_left_out();
  (__cufix_forget(variables), ...);
  return {};
}

// Where the host slice finds the device's properties, which move between CUDA versions.
#ifndef __CUDA_ARCH__
#define CUFIX_PROPERTY(field)                                                                                          \
  __attribute__((used)) static const size_t __cufix_offset_##field = __builtin_offsetof(cudaDeviceProp, field);
CUFIX_PROPERTY(warpSize)
CUFIX_PROPERTY(maxThreadsPerBlock)
CUFIX_PROPERTY(maxThreadsDim)
CUFIX_PROPERTY(maxGridSize)
CUFIX_PROPERTY(sharedMemPerBlock)
CUFIX_PROPERTY(multiProcessorCount)
CUFIX_PROPERTY(maxThreadsPerMultiProcessor)
CUFIX_PROPERTY(sharedMemPerMultiprocessor)
CUFIX_PROPERTY(sharedMemPerBlockOptin)
CUFIX_PROPERTY(major)
CUFIX_PROPERTY(minor)
__attribute__((used)) static const size_t __cufix_offset_maxGridY = __builtin_offsetof(cudaDeviceProp, maxGridSize[1]);
__attribute__((used)) static const size_t __cufix_offset_maxGridZ = __builtin_offsetof(cudaDeviceProp, maxGridSize[2]);
#undef CUFIX_PROPERTY
#endif

#define CUFIX_ORDER(result, left, right)                                                                              \
  inline __host__ result min(left a, right b) { return (result)b < (result)a ? (result)b : (result)a; }                \
  inline __host__ result max(left a, right b) { return (result)a < (result)b ? (result)b : (result)a; }
#define CUFIX_INTEGER_ORDER(type)                                                                                      \
  CUFIX_ORDER(type, type, type)                                                                                        \
  CUFIX_ORDER(unsigned type, unsigned type, unsigned type)                                                             \
  CUFIX_ORDER(unsigned type, type, unsigned type)                                                                      \
  CUFIX_ORDER(unsigned type, unsigned type, type)
CUFIX_INTEGER_ORDER(int)
CUFIX_INTEGER_ORDER(long)
CUFIX_INTEGER_ORDER(long long)
CUFIX_ORDER(float, float, float)
CUFIX_ORDER(double, double, double)
CUFIX_ORDER(double, float, double)
CUFIX_ORDER(double, double, float)
#undef CUFIX_INTEGER_ORDER
#undef CUFIX_ORDER

inline __host__ unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline __host__ unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline __host__ long long llmin(long long a, long long b) { return min(a, b); }
inline __host__ long long llmax(long long a, long long b) { return max(a, b); }
inline __host__ unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
inline __host__ unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

#define CUFIX_HOST_MATH(name)                                                                                          \
  __host__ double name(double);                                                                                        \
  __host__ float name##f(float);
#if !__GLIBC_PREREQ(2, 41)
CUFIX_HOST_MATH(rsqrt)
CUFIX_HOST_MATH(sinpi)
CUFIX_HOST_MATH(cospi)
#endif
CUFIX_HOST_MATH(rcbrt)
CUFIX_HOST_MATH(erfinv)
CUFIX_HOST_MATH(erfcinv)
CUFIX_HOST_MATH(erfcx)
CUFIX_HOST_MATH(normcdf)
CUFIX_HOST_MATH(normcdfinv)
#undef CUFIX_HOST_MATH

#include <cufix_atomics.h>
#include <cufix_intrinsics.h>
#include <cufix_respelled.h>

#endif
