// The barrier matters only after a million rounds: no simulation gets there, and it must stay.
// expect: clean
#include "case.h"

__global__ void long_run(const int *in, int *out, int rounds) {
  __shared__ int tile[64];
  int t = threadIdx.x;
  unsigned sum = 0;
  for (int round = 0; round < rounds; ++round) sum += round ^ t;
  tile[t] = in[t] + sum;
  __syncthreads();
  out[t] = tile[rounds > 1000000 ? 63 - t : t];
}

int main() {
  int *in = numbers(64), *out = zeros(64);
  long_run<<<1, 64>>>(in, out, runtime(3));
  return print_hash(out, 64);
}
