// The barrier stands one statement too late: move it, add none.
// expect: data-race fixed, redundant-barrier fixed
#include "case.h"

__global__ void running_total(const int *in, int *out, int chunks) {
  __shared__ int carry;
  int t = threadIdx.x;
  if (t == 0) carry = 0;
  for (int chunk = 0; chunk < chunks; ++chunk) {
    __syncthreads();
    int value = in[chunk * 64 + t] + carry;
    if (t == 63) carry = value;
    __syncthreads();
    out[chunk * 64 + t] = value;
  }
}

int main() {
  int chunks = runtime(3);
  int *in = numbers(chunks * 64), *out = zeros(chunks * 64);
  running_total<<<1, 64>>>(in, out, chunks);
  return print_hash(out, chunks * 64);
}
