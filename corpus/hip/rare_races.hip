// Races that lockstep does not order, on an input that only the solver finds. A proof here would be a false one.
#include <hip/hip_runtime.h>

__device__ bool is_rare(unsigned key) { return key * 7 + 3 == 864202; }

// expect: data-race
__global__ void two_arms(int *out, unsigned key) {
  __shared__ int slot;
  if (threadIdx.x == 0) slot = 0;
  for (int round = 0; round < 3; ++round) {
    if (threadIdx.x == round && is_rare(key)) {
      slot = 1;
    } else {
      out[threadIdx.x] = slot;
    }
  }
}

__global__ void one_instruction(int *out, unsigned key) {
  if (is_rare(key)) out[threadIdx.x % 32] = threadIdx.x;
}

__global__ void returned(int *out, unsigned key) {
  if (threadIdx.x == 5 && is_rare(key)) {
    out[6] = 1;
    return;
  }
  out[threadIdx.x] = 2;
}

// A row is half a wavefront, so the rows 1 and 2 are in different ones.
__global__ void next_row(int *out, unsigned key) {
  out[threadIdx.y * 32 + threadIdx.x] = 1;
  __builtin_amdgcn_wave_barrier();
  if (is_rare(key)) out[(threadIdx.y ^ 3) * 32 + threadIdx.x] = 2;
}

// expect: proved
__global__ void same_wavefront(int *out) {
  out[threadIdx.y * 32 + threadIdx.x] = 1;
  __builtin_amdgcn_wave_barrier();
  out[(threadIdx.y ^ 1) * 32 + threadIdx.x] = 2;
}

void run(int *out, unsigned key) {
  two_arms<<<1, 64>>>(out, key);
  one_instruction<<<1, 64>>>(out, key);
  returned<<<1, 64>>>(out, key);
  next_row<<<1, dim3(32, 4)>>>(out, key);
  same_wavefront<<<1, dim3(32, 4)>>>(out);
}
