// Each barrier is redundant while the other stays.
// expect: redundant-barrier fixed
#include "case.h"

__global__ void staged(const int *in, int *out) {
  __shared__ int tile[64];
  int t = threadIdx.x;
  tile[t] = in[t];
  __syncthreads();
  int scale = in[t] % 7 + 1;
  __syncthreads();
  out[t] = tile[63 - t] * scale;
}

int main() {
  int *in = numbers(64), *out = zeros(64);
  staged<<<1, 64>>>(in, out);
  return print_hash(out, 64);
}
