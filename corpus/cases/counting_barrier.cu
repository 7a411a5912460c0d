// A barrier that computes a value is never redundant.
// expect: clean
#include "case.h"

__global__ void count_odd(const int *in, int *out) {
  out[threadIdx.x] = __syncthreads_count(in[threadIdx.x] % 2);
}

int main() {
  int *in = numbers(64), *out = zeros(64);
  count_odd<<<1, 64>>>(in, out);
  return print_hash(out, 64);
}
