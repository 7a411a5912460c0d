// Blocks hand results to the last one through a fence and a counter.
// expect: clean
#include "case.h"

__global__ void total(const int *in, volatile int *partial, int *done, int *out) {
  __shared__ bool last;
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = in[blockIdx.x];
    __threadfence();
    last = atomicAdd(done, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (last && threadIdx.x < gridDim.x) atomicAdd(out, (int)partial[threadIdx.x]);
}

int main() {
  int *in = numbers(4), *partial = zeros(4), *done = zeros(1), *out = zeros(1);
  total<<<4, 64>>>(in, partial, done, out);
  return print_hash(out, 1);
}
