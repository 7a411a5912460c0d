// One guarded statement reads a neighbour and writes its own slot.
// expect: data-race fixed
#include "case.h"

__global__ void prefix_sum(const int *in, int *out) {
  __shared__ int sums[128];
  int t = threadIdx.x;
  sums[t] = in[t];
  for (int distance = 1; distance < 128; distance *= 2) {
    __syncthreads();
    if (t >= distance) sums[t] += sums[t - distance];
  }
  out[t] = sums[t];
}

int main() {
  int *in = numbers(128), *out = zeros(128);
  prefix_sum<<<1, 128>>>(in, out);
  return print_hash(out, 128);
}
