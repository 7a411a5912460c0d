// With two buffers, one barrier a round is enough.
// expect: redundant-barrier fixed
#include "case.h"

__global__ void stream(const int *in, int *out, int rounds) {
  __shared__ int buffers[2][64];
  int t = threadIdx.x, sum = 0;
  for (int round = 0; round < rounds; ++round) {
    buffers[round & 1][t] = in[round * 64 + t];
    __syncthreads();
    sum += buffers[round & 1][63 - t];
    __syncthreads();
  }
  out[t] = sum;
}

int main() {
  int rounds = runtime(5);
  int *in = numbers(rounds * 64), *out = zeros(64);
  stream<<<1, 64>>>(in, out, rounds);
  return print_hash(out, 64);
}
