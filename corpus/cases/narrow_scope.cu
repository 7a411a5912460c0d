// A block-scoped atomic on a word that other blocks update.
// expect: data-race unfixed
#include "case.h"

__global__ void tally(const int *in, int *sum) {
  atomicAdd_block(sum, in[blockIdx.x * blockDim.x + threadIdx.x]);
}

int main() {
  int *in = numbers(128), *sum = zeros(1);
  tally<<<2, 64>>>(in, sum);
  return print_hash(sum, 1);
}
