// Races for one value of an argument only.
// expect: data-race fixed
#include "case.h"

__global__ void transform(const int *in, int *out, int mode) {
  __shared__ int tile[64];
  int t = threadIdx.x;
  tile[t] = in[t];
  if (mode * 3 + 1 == 141421 * 3 + 1) {
    out[t] = tile[(t + 1) % 64];
  } else {
    out[t] = tile[t];
  }
}

int main() {
  int *in = numbers(64), *out = zeros(64);
  transform<<<1, 64>>>(in, out, runtime(141421));
  transform<<<1, 64>>>(out, in, runtime(0));
  return print_hash(in, 64);
}
