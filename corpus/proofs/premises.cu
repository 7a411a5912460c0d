// Each barrier is idle today, and needed after a small edit, in another build, or by a caller out of sight.
// flags: --only redundant -DGIVEN=2
// expect: redundant-barrier unfixed
#include "premises.cuh"

#ifndef BUDGET
#define BUDGET 512
#endif
struct Config {
  static constexpr int bytes = BUDGET;
};
constexpr int stages() { return Config::bytes / 256; }

#if __CUDA_ARCH__ >= 700
enum { STAGES = 2 };
#else
enum { STAGES = 1 };
#endif

#ifdef USE_DOUBLE
typedef double real;
#else
typedef float real;
#endif

#if __has_include("tuning.h")
#include "tuning.h"
#else
#define SHIFT 0
#endif

template <class T> struct Traits {
  static const int depth = sizeof(T) < 8 ? 2 : 1;
};

static __global__ void by_size(const int *__restrict__ in, int *__restrict__ out, int n) {
  __shared__ int s[64];
  int t = threadIdx.x, sum = 0;
  for (int k = 0; k < n; k += 64) {
    s[t] = in[k + t];
    __syncthreads();
    sum += s[63 - t];
    __syncthreads();
  }
  out[t] = sum;
}

static __global__ void by_null_pointer(int *__restrict__ debug) {
  __shared__ int s[64];
  s[threadIdx.x] = 1;
  __syncthreads();
  if (debug) debug[threadIdx.x] = s[63 - threadIdx.x];
}

static __global__ void by_grid(int *__restrict__ out) {
  __shared__ int s[64];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[(threadIdx.x + blockIdx.x) % 64];
}

static __global__ void by_default(int *__restrict__ out) {
  __shared__ int s[128];
  constexpr int count = stages();
  s[threadIdx.x] = 1;
  __syncthreads();
  s[(count - 1) * 64 + 63 - threadIdx.x] = 2;
}

static __global__ void by_architecture(int *__restrict__ out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  s[(STAGES - 1) * 64 + 63 - threadIdx.x] = 2;
}

static __global__ void by_command_line(int *__restrict__ out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  s[(GIVEN - 1) * 64 + 63 - threadIdx.x] = 2;
}

static __global__ void by_absent_header(int *__restrict__ out) {
  __shared__ int s[64];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[(threadIdx.x + SHIFT) % 64];
}

static __global__ void by_typedef(int *__restrict__ out) {
  extern __shared__ char raw[];
  ((real *)raw)[threadIdx.x] = 1;
  __syncthreads();
  ((int *)raw)[threadIdx.x] = 2;
}

template <bool Flip> static __global__ void by_discarded_arm(int *__restrict__ out) {
  __shared__ int s[64];
  s[threadIdx.x] = 1;
  __syncthreads();
  if constexpr (Flip) out[threadIdx.x] = s[63 - threadIdx.x];
}

template <class T> static __global__ void by_trait(T *__restrict__ out) {
  __shared__ T s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  s[(Traits<T>::depth - 1) * 64 + 63 - threadIdx.x] = 2;
}

template <class T> static __global__ void by_equal_types(int *__restrict__ out) {
  extern __shared__ char raw[];
  ((T *)raw)[threadIdx.x] = 1;
  __syncthreads();
  ((int *)raw)[threadIdx.x] = 2;
}

__global__ void by_block_of_exported_kernel(int *__restrict__ out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x % 64];
}

__device__ int exported(int *s, int from) {
  s[threadIdx.x] = 1;
  __syncthreads();
  return s[from];
}

static __global__ void by_exported_function(int *__restrict__ out) {
  __shared__ int s[64];
  out[threadIdx.x] = exported(s, threadIdx.x);
}

static __device__ int own(int *s, int from) {
  s[threadIdx.x] = 1;
  __syncthreads();
  return s[from];
}

// expect: redundant-barrier fixed
static __global__ void by_static_function(int *__restrict__ out) {
  __shared__ int s[64];
  out[threadIdx.x] = own(s, threadIdx.x);
}

static __global__ void in_any_precision(real *__restrict__ out) {
  __shared__ real s[64];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x];
}

static __global__ void by_block(int *__restrict__ out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x % 64];
}

// cufix: requires shift == 0
static __global__ void by_requires(int *__restrict__ out, int shift) {
  __shared__ int s[64];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[(threadIdx.x + shift) % 64];
}

void run(int *in, int *out) {
  in_a_header<<<1, 64>>>(out);
  by_size<<<1, 64>>>(in, out, 64);
  by_null_pointer<<<1, 64>>>(nullptr);
  by_grid<<<1, 64>>>(out);
  by_default<<<1, 64>>>(out);
  by_architecture<<<1, 64>>>(out);
  by_command_line<<<1, 64>>>(out);
  by_absent_header<<<1, 64>>>(out);
  by_typedef<<<1, 64, 512>>>(out);
  by_discarded_arm<false><<<1, 64>>>(out);
  by_trait<<<1, 64>>>(out);
  by_block_of_exported_kernel<<<1, 64>>>(out);
  by_exported_function<<<1, 64>>>(out);
  by_static_function<<<1, 64>>>(out);
  by_equal_types<int><<<1, 64, 512>>>(out);
  by_block<<<1, 64>>>(out);
  by_requires<<<1, 64>>>(out, 0);
}

void run_real(real *out) { in_any_precision<<<1, 64>>>(out); }
