// Threads make different numbers of trips round a loop with barriers.
// expect: barrier-divergence fixed
#include "case.h"

__global__ void smooth(const int *in, int *out, int *last, int n) {
  __shared__ int window[64];
  int t = threadIdx.x;
  for (int i = t; i < n; i += 64) {
    window[t] = in[i];
    __syncthreads();
    out[i] = window[t] + window[t / 2];
    __syncthreads();
  }
  if (t == 0) window[0] = n;
  __syncthreads();
  last[t] = window[0];
}

int main() {
  int n = runtime(150);
  int *in = numbers(n), *out = zeros(n), *last = zeros(64);
  smooth<<<1, 64>>>(in, out, last, n);
  return print_hash(out, n);
}
