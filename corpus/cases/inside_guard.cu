// The race is inside a branch that only some threads take; a local crosses the cut.
// expect: data-race fixed
#include "case.h"

__global__ void mirror(const int *in, int *out, int n) {
  __shared__ int tile[128];
  int t = threadIdx.x;
  if (t < n) {
    int value = in[t];
    tile[t] = value;
    out[t] = tile[n - 1 - t] - value;
  }
}

int main() {
  int n = min(runtime(100), 128);
  int *in = numbers(n), *out = zeros(n);
  mirror<<<1, 128>>>(in, out, n);
  return print_hash(out, n);
}
