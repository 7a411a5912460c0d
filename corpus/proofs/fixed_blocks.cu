// Each barrier is idle for a block of 64. An `#if` in the host code matters only if it can change that block.
// flags: --only redundant
#include <cstdio>
#define WIDTH 64
#ifndef THREADS
#define THREADS 64
#endif
#ifdef LARGE
#define GROW() grown.x = 128
const bool is_large = true;
#else
#define GROW()
const bool is_large = false;
#endif

// expect: redundant-barrier fixed
static __global__ void spelt_out(int *__restrict__ out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x % 64];
}

// expect: redundant-barrier unfixed
static __global__ void from_default(int *__restrict__ out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x % 64];
}

static __global__ void changed_in_arm(int *__restrict__ out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x % 64];
}

static __global__ void changed_by_macro(int *__restrict__ out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x % 64];
}

static __global__ void in_dead_branch(int *__restrict__ out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x % 64];
}

void run(int *out) {
  dim3 plain(WIDTH);
  dim3 preset(THREADS);
  dim3 changed(64);
  dim3 grown(64);
#ifdef LARGE
  changed.x = 128;
#endif
  GROW();
  puts("spelt_out runs");
  cudaFuncSetCacheConfig(spelt_out, cudaFuncCachePreferShared);
  spelt_out<<<64 / plain.x, plain>>>(out);
  from_default<<<1, preset>>>(out);
  changed_in_arm<<<1, changed>>>(out);
  changed_by_macro<<<1, grown>>>(out);
  if (is_large) in_dead_branch<<<1, 128>>>(out);
  else in_dead_branch<<<1, 64>>>(out);
}
