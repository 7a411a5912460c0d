// What one lane releases or acquires holds for the lanes that it runs with.
#include <hip/hip_runtime.h>

__device__ unsigned finished;

// expect: clean
__global__ void total(const int *in, int *partial, int *out) {
  partial[blockIdx.x * 64 + threadIdx.x] = in[blockIdx.x * 64 + threadIdx.x];
  unsigned ticket = 0;
  if (threadIdx.x == 0) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    ticket = atomicAdd(&finished, 1);
  }
  if (__shfl(ticket, 0) == gridDim.x - 1) out[threadIdx.x] = partial[threadIdx.x] + partial[64 + threadIdx.x];
}

// expect: data-race unfixed
__global__ void narrow_fence(const int *in, int *partial, int *out) {
  partial[blockIdx.x * 64 + threadIdx.x] = in[blockIdx.x * 64 + threadIdx.x];
  unsigned ticket = 0;
  if (threadIdx.x == 0) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    ticket = atomicAdd(&finished, 1);
  }
  if (__shfl(ticket, 0) == gridDim.x - 1) out[threadIdx.x] = partial[threadIdx.x] + partial[64 + threadIdx.x];
}

__global__ void narrow_atomic(int *out) { __hip_atomic_fetch_add(out, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP); }

// expect: proved
__global__ void wide_atomics(int *out, float *most) {
  __hip_atomic_fetch_add(out, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  atomicMax(most, threadIdx.x);
  unsafeAtomicAdd(most + 1, 1.0f);
}

void run(int *in, int *partial, int *out, float *most) {
  total<<<2, 64>>>(in, partial, out);
  narrow_fence<<<2, 64>>>(in, partial, out);
  narrow_atomic<<<2, 64>>>(out);
  wide_atomics<<<2, 64>>>(out, most);
}
