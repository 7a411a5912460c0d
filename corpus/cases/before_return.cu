// The barrier has to go ahead of the early return.
// expect: data-race fixed
#include "case.h"

__global__ void look_up(const int *table, int *out, int n) {
  __shared__ int cached[64];
  int t = threadIdx.x, i = blockIdx.x * 64 + t;
  cached[t] = table[t];
  if (i >= n) return;
  out[i] = cached[(i * 5 + 3) % 64];
}

int main() {
  int n = runtime(100);
  int *table = numbers(64), *out = zeros(n);
  look_up<<<(n + 63) / 64, 64>>>(table, out, n);
  return print_hash(out, n);
}
