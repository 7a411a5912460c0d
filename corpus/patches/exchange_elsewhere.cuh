#include "exchange.cuh"

__global__ void elsewhere(int *data, int n) {
  __shared__ int s[2][64];
  int t = threadIdx.x;
  if (t < 40) data[t] = exchange(s[0], data[t], t);
  if (n > 0) data[t] = mirror(s[1], data[t]);
}
