// The next operands are stored while the product still reads the last ones; a block barrier does not wait for it.
#include "async.h"

// expect: data-race fixed
__global__ void racy(const __half *in, float *out) {
  __shared__ alignas(128) __half a[64 * 16], b[8 * 16];
  int t = threadIdx.x;
  float sum[4] = {};
  for (int step = 0; step < 3; step++, in += 72 * 16) {
    for (int i = t; i < 64 * 16; i += 128) a[i] = in[i];
    b[t] = in[64 * 16 + t];
    proxy_fence();
    __syncthreads();
    product_start(sum, a, b);
    __syncthreads();
  }
  product_wait(sum);
  for (int i = 0; i < 4; i++) out[4 * t + i] = sum[i];
}

// expect: clean
__global__ void fixed(const __half *in, float *out) {
  __shared__ alignas(128) __half a[64 * 16], b[8 * 16];
  int t = threadIdx.x;
  float sum[4] = {};
  for (int step = 0; step < 3; step++, in += 72 * 16) {
    for (int i = t; i < 64 * 16; i += 128) a[i] = in[i];
    b[t] = in[64 * 16 + t];
    proxy_fence();
    __syncthreads();
    product_start(sum, a, b);
    product_wait(sum);
    __syncthreads();
  }
  for (int i = 0; i < 4; i++) out[4 * t + i] = sum[i];
}

int main() {
  __half *in = device_array<__half>(3 * 72 * 16);
  float *out = device_array<float>(512);
  racy<<<1, 128>>>(in, out);
  fixed<<<1, 128>>>(in, out);
}
