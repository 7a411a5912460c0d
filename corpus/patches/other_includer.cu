// A file outside the run calls one of the header's helpers from some threads only, and the other from all.
#include "exchange.cuh"

// expect: data-race unfixed
__global__ void first(int *data) {
  __shared__ int s[64];
  data[threadIdx.x] = exchange(s, data[threadIdx.x], 63 - threadIdx.x);
}

// expect: data-race fixed
__global__ void second(int *data) {
  __shared__ int s[64];
  data[threadIdx.x] = mirror(s, data[threadIdx.x]);
}

void launch(int *data) {
  first<<<1, 64>>>(data);
  second<<<1, 64>>>(data);
}
