// A volatile warp tail that relied on lockstep: warp barriers, no new block barrier.
// expect: data-race fixed
#include "case.h"

__global__ void sum64(const int *in, int *out) {
  __shared__ int partial[64];
  int t = threadIdx.x;
  partial[t] = in[t];
  __syncthreads();
  if (t < 32) {
    volatile int *lanes = partial;
    lanes[t] += lanes[t + 32];
    lanes[t] += lanes[t + 16];
    lanes[t] += lanes[t + 8];
    lanes[t] += lanes[t + 4];
    lanes[t] += lanes[t + 2];
    lanes[t] += lanes[t + 1];
  }
  if (t == 0) *out = partial[0];
}

int main() {
  int *in = numbers(64), *out = zeros(1);
  sum64<<<1, 64>>>(in, out);
  return print_hash(out, 1);
}
