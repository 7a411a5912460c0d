// What is AMD's alone and has no model leaves its kernel incomplete, by name.
#include <hip/hip_runtime.h>

typedef float Four __attribute__((ext_vector_type(4)));

// expect: incomplete
__global__ void matrix(Four *out) { out[threadIdx.x] = __builtin_amdgcn_mfma_f32_16x16x4f32(1, 1, Four{}, 0, 0, 0); }

__global__ void assembly(int *out) {
  asm volatile("s_barrier");
  out[threadIdx.x] = 1;
}

__global__ void with_registers(int *out) { asm("v_mov_b32 %0, 1" : "=v"(out[threadIdx.x])); }

__global__ void narrow_scope(int *out) { __hip_atomic_fetch_add(out, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WAVEFRONT); }

// expect: proved
__global__ void plain_meaning(int *out) {
  __shared__ int staged[128];
  staged[threadIdx.x] = threadIdx.x;
  asm volatile("" ::: "memory");
  __builtin_amdgcn_s_waitcnt(0);
  __builtin_amdgcn_s_barrier();
  out[threadIdx.x] = staged[127 - threadIdx.x];
}

void run(int *out) { plain_meaning<<<1, 128>>>(out); }
