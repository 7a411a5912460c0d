// The block size is not known, and the largest ones need the barrier.
// expect: clean
#include "case.h"

__global__ void fold(const int *__restrict__ in, int *__restrict__ out) {
  __shared__ int tile[1024];
  int t = threadIdx.x;
  tile[t] = in[t];
  __syncthreads();
  out[t] = tile[t % 1000];
}

int main() {
  int threads = runtime(64);
  int *in = numbers(threads), *out = zeros(threads);
  fold<<<1, threads>>>(in, out);
  return print_hash(out, threads);
}
