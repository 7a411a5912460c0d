// Every extern __shared__ array starts at the same address.
// expect: data-race fixed
#include "case.h"

__global__ void two_views(const int *in, int *out) {
  extern __shared__ int words[];
  extern __shared__ short halves[];
  int t = threadIdx.x;
  words[t] = in[t];
  int kept = words[t];
  halves[t] = t;
  out[t] = kept + halves[t];
}

int main() {
  int *in = numbers(64), *out = zeros(64);
  two_views<<<1, 64, 64 * sizeof(int)>>>(in, out);
  return print_hash(out, 64);
}
