// Two races that one well-placed barrier mends.
// expect: data-race fixed
#include "case.h"

__global__ void tree_sum(const int *in, int *out) {
  __shared__ int partial[128];
  int t = threadIdx.x;
  partial[t] = in[blockIdx.x * blockDim.x + t];
  for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
    if (t < stride) partial[t] += partial[t + stride];
  }
  if (t == 0) out[blockIdx.x] = partial[0];
}

int main() {
  int *in = numbers(256), *out = zeros(2);
  tree_sum<<<2, 128>>>(in, out);
  return print_hash(out, 2);
}
