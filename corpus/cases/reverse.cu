// A tile is filled, then read by other threads.
// expect: data-race fixed
#include "case.h"

__global__ void reverse(const int *in, int *out) {
  __shared__ int tile[128];
  int t = threadIdx.x, base = blockIdx.x * 128;
  tile[t] = in[base + t];
  out[base + t] = tile[127 - t];
}

int main() {
  int *in = numbers(256), *out = zeros(256);
  reverse<<<2, 128>>>(in, out);
  return print_hash(out, 256);
}
