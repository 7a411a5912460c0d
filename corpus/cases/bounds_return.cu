// Threads past the end return before the barrier: at most a note.
// expect: early-exit
#include "case.h"

__global__ void differences(const int *in, int *out, int n) {
  __shared__ int tile[64];
  int t = threadIdx.x, i = blockIdx.x * 64 + t;
  if (i >= n) return;
  tile[t] = in[i];
  __syncthreads();
  out[i] = tile[t] - tile[t > 0 ? t - 1 : 0];
}

int main() {
  int n = runtime(100);
  int *in = numbers(n), *out = zeros(n);
  differences<<<(n + 63) / 64, 64>>>(in, out, n);
  return print_hash(out, n);
}
