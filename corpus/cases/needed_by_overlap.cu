// The host passes two pointers into one buffer: the barrier must stay.
// expect: clean
#include "case.h"

__global__ void copy(const int *in, int *out) {
  int value = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = value;
}

int main() {
  int *data = numbers(65);
  copy<<<1, 64>>>(data, data + 1);
  return print_hash(data, 65);
}
