// Another build of this file needs the barrier: at most a note.
// expect: redundant-barrier unfixed
#include "case.h"

__global__ void stage(const int *__restrict__ in, int *__restrict__ out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
#ifdef REVERSED
  out[threadIdx.x] = tile[63 - threadIdx.x];
#else
  out[threadIdx.x] = tile[threadIdx.x];
#endif
}

int main() {
  int *in = numbers(64), *out = zeros(64);
  stage<<<1, 64>>>(in, out);
  return print_hash(out, 64);
}
