// A ballot orders no memory; a warp barrier is enough.
// expect: data-race fixed
#include "case.h"

__global__ void neighbours(const int *in, int *out) {
  __shared__ int tile[128];
  int t = threadIdx.x;
  tile[t] = in[t];
  unsigned odd = __ballot_sync(~0u, in[t] % 2);
  out[t] = tile[t ^ 1] + (odd & 255);
}

int main() {
  int *in = numbers(128), *out = zeros(128);
  neighbours<<<1, 128>>>(in, out);
  return print_hash(out, 128);
}
