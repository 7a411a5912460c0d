// Every thread keeps to its own slots, for any number of rounds.
// expect: redundant-barrier fixed
#include "case.h"

__global__ void accumulate(const int *__restrict__ in, int *__restrict__ out, int rounds) {
  __shared__ int slots[2 * 64];
  int t = threadIdx.x;
  __syncthreads();
  slots[2 * t] = slots[2 * t + 1] = 0;
  for (int round = 0; round < rounds; ++round) {
    __syncthreads();
    slots[2 * t + round % 2] += in[round * 64 + t];
  }
  __syncthreads();
  out[t] = slots[2 * t] - slots[2 * t + 1];
  __syncthreads();
}

int main() {
  int rounds = runtime(5);
  int *in = numbers(rounds * 64), *out = zeros(64);
  accumulate<<<1, 64>>>(in, out, rounds);
  return print_hash(out, 64);
}
