// Ordinary stores fill the source of a bulk store, with a barrier between but no proxy fence.
#include "async.h"

// expect: data-race fixed
__global__ void racy(const float *in, float *out) {
  __shared__ alignas(128) float staged[128];
  int t = threadIdx.x;
  staged[127 - t] = in[t];
  __syncthreads();
  if (t == 0) {
    bulk_store(out, staged, sizeof staged);
    bulk_commit();
    bulk_wait_read();
  }
}

// expect: clean
__global__ void fixed(const float *in, float *out) {
  __shared__ alignas(128) float staged[128];
  int t = threadIdx.x;
  staged[127 - t] = in[t];
  proxy_fence();
  __syncthreads();
  if (t == 0) {
    bulk_store(out, staged, sizeof staged);
    bulk_commit();
    bulk_wait_read();
  }
}

int main() {
  float *in = device_array<float>(128);
  float *out = device_array<float>(128);
  racy<<<1, 128>>>(in, out);
  fixed<<<1, 128>>>(in, out);
}
