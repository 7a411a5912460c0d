// Half the block skips a barrier and waits at the next.
// expect: barrier-divergence fixed
#include "case.h"

__global__ void pair_up(const int *in, int *out) {
  __shared__ int tile[128], pairs[64];
  int t = threadIdx.x;
  tile[t] = in[t];
  if (t < 64) {
    __syncthreads();
    pairs[t] = tile[2 * t] + tile[2 * t + 1];
  }
  __syncthreads();
  out[t] = pairs[t / 2];
}

int main() {
  int *in = numbers(128), *out = zeros(128);
  pair_up<<<1, 128>>>(in, out);
  return print_hash(out, 128);
}
