// Whether the barrier matters depends on a buffer's contents: it must stay.
// expect: clean
#include "case.h"

__global__ void gather(const int *in, const int *from, int *out) {
  __shared__ int tile[64];
  int t = threadIdx.x;
  tile[t] = in[t];
  __syncthreads();
  out[t] = tile[from[t] == 31337 ? 0 : t];
}

int main() {
  int *in = numbers(64), *from = shuffled(64), *out = zeros(64);
  gather<<<1, 64>>>(in, from, out);
  return print_hash(out, 64);
}
