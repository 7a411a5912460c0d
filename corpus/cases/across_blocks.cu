// Blocks overwrite each other: no block barrier helps.
// expect: data-race unfixed
#include "case.h"

__global__ void forgot_block_offset(const int *in, int *out) {
  out[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x] + blockIdx.x;
}

int main() {
  int *in = numbers(128), *out = zeros(128);
  forgot_block_offset<<<2, 64>>>(in, out);
  return print_hash(out, 128);
}
