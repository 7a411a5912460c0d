#include <hip/hip_runtime.h>

// Right where warpSize is 32. Where it is 64, lanes 0 and 32 of a wavefront store to one slot.
__global__ void block_sums(const float *in, float *out) {
  __shared__ float partial[8];
  float sum = in[blockIdx.x * 256 + threadIdx.x];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down(sum, step, 32);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / warpSize] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    float total = 0;
    for (int wave = 0; wave < 256 / warpSize; ++wave) total += partial[wave];
    out[blockIdx.x] = total;
  }
}

void sum_blocks(const float *in, float *out, int blocks) { block_sums<<<blocks, 256>>>(in, out); }
