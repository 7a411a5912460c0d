// Two reductions share one scratch array; the barrier belongs between the calls.
// expect: data-race fixed
#include "case.h"

__device__ int block_sum(int value) {
  __shared__ int per_warp[4];
  for (int by = 16; by > 0; by /= 2) value += __shfl_xor_sync(~0u, value, by);
  if (threadIdx.x % 32 == 0) per_warp[threadIdx.x / 32] = value;
  __syncthreads();
  return per_warp[0] + per_warp[1] + per_warp[2] + per_warp[3];
}

__global__ void spread(const int *in, int *out) {
  int value = in[threadIdx.x];
  int mean = block_sum(value) / 128;
  int distance = block_sum(value > mean ? value - mean : mean - value);
  out[threadIdx.x] = distance + value;
}

int main() {
  int *in = numbers(128), *out = zeros(128);
  spread<<<1, 128>>>(in, out);
  return print_hash(out, 128);
}
