// Each arm has a barrier of its own; the condition changes inside the arm.
// expect: barrier-divergence fixed
#include "case.h"

__global__ void swap_roles(const int *in, int *out) {
  __shared__ int mail[64];
  int t = threadIdx.x, role = t % 2;
  if (role == 0) {
    mail[t] = in[t];
    role = 1;
    __syncthreads();
    out[t] = mail[t + 1] + role;
  } else {
    mail[t] = -in[t];
    __syncthreads();
    out[t] = mail[t - 1] * 2;
  }
}

int main() {
  int *in = numbers(64), *out = zeros(64);
  swap_roles<<<1, 64>>>(in, out);
  return print_hash(out, 64);
}
