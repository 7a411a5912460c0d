// The intrinsics that nvcc has and clang's headers lack.
#pragma clang system_header

// To clang no lambda is an extended one.
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false

// Cache hints change nothing that a race depends on. Exact overloads, where headers have them, win.
template <class T> struct __cufix_same { typedef T type; };
#define CUFIX_LOAD(name)                                                                                               \
  template <class T> __device__ inline T name(const T *from) { return *from; }
#define CUFIX_STORE(name)                                                                                              \
  template <class T> __device__ inline void name(T *to, typename __cufix_same<T>::type value) { *to = value; }
CUFIX_LOAD(__ldca)
CUFIX_LOAD(__ldcg)
CUFIX_LOAD(__ldcs)
CUFIX_LOAD(__ldlu)
CUFIX_LOAD(__ldcv)
CUFIX_STORE(__stwb)
CUFIX_STORE(__stcg)
CUFIX_STORE(__stcs)
CUFIX_STORE(__stwt)
#undef CUFIX_LOAD
#undef CUFIX_STORE

__device__ inline void *__nv_aligned_device_malloc(size_t bytes, size_t) { return malloc(bytes); }

extern "C" __device__ inline unsigned __nv_isGridConstant_impl(const void *pointer) {
  unsigned is_inside;
  asm("isspacep.param %0, %1;" : "=r"(is_inside) : "l"(pointer));
  return is_inside;
}

// clang declares these two and defines neither.
static __device__ inline double nan(const char *) { return __builtin_nan(""); }
static __device__ inline float nanf(const char *) { return __builtin_nanf(""); }

__device__ inline float __tanhf(float x) { return tanhf(x); }
__device__ inline float __sin2pif(float x) { return sinpif(2 * x); }
__device__ inline float __cos2pif(float x) { return cospif(2 * x); }
__device__ inline void __sincos2pif(float x, float *sine, float *cosine) { sincospif(2 * x, sine, cosine); }

#define CUFIX_PAIRED(rounding)                                                                                         \
  __device__ inline float2 __fadd2_##rounding(float2 a, float2 b) {                                                    \
    return {__fadd_##rounding(a.x, b.x), __fadd_##rounding(a.y, b.y)};                                                 \
  }                                                                                                                    \
  __device__ inline float2 __fmul2_##rounding(float2 a, float2 b) {                                                    \
    return {__fmul_##rounding(a.x, b.x), __fmul_##rounding(a.y, b.y)};                                                 \
  }                                                                                                                    \
  __device__ inline float2 __ffma2_##rounding(float2 a, float2 b, float2 c) {                                          \
    return {__fmaf_##rounding(a.x, b.x, c.x), __fmaf_##rounding(a.y, b.y, c.y)};                                       \
  }
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 1000
CUFIX_PAIRED(rn)
CUFIX_PAIRED(rz)
CUFIX_PAIRED(ru)
CUFIX_PAIRED(rd)
#endif
#undef CUFIX_PAIRED
