// Many threads store the same flag: at most a note.
// expect: benign-race
#include "case.h"

__global__ void any_odd(const int *in, int *found) {
  if (in[blockIdx.x * blockDim.x + threadIdx.x] % 2) *found = 1;
}

int main() {
  int *in = numbers(128), *found = zeros(1);
  any_odd<<<2, 64>>>(in, found);
  return print_hash(found, 1);
}
