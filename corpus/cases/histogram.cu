// Atomics, with both barriers needed.
// expect: clean
#include "case.h"

__global__ void histogram(const int *in, int *bins, int n) {
  __shared__ int local[16];
  int t = threadIdx.x;
  if (t < 16) local[t] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + t; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&local[in[i] & 15], 1);
  __syncthreads();
  if (t < 16) atomicAdd(&bins[t], local[t]);
}

int main() {
  int n = runtime(300);
  int *in = numbers(n), *bins = zeros(16);
  histogram<<<2, 64>>>(in, bins, n);
  return print_hash(bins, 16);
}
