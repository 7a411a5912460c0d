// Other warps poll the barrier before they can know that it is initialised.
#include "async.h"

// expect: data-race fixed
__global__ void racy(const float *in, float *out) {
  __shared__ alignas(128) float staged[128];
  __shared__ uint64_t landed;
  int t = threadIdx.x;
  if (t == 0) {
    gate_init(&landed, 1);
    proxy_fence();
    gate_arrive_expecting(&landed, sizeof staged);
    bulk_load(staged, in, sizeof staged, &landed);
  }
  __syncwarp();
  gate_wait(&landed, 0);
  out[t] = staged[127 - t];
}

// expect: clean
__global__ void fixed(const float *in, float *out) {
  __shared__ alignas(128) float staged[128];
  __shared__ uint64_t landed;
  int t = threadIdx.x;
  if (t == 0) {
    gate_init(&landed, 1);
    proxy_fence();
    gate_arrive_expecting(&landed, sizeof staged);
    bulk_load(staged, in, sizeof staged, &landed);
  }
  __syncthreads();
  gate_wait(&landed, 0);
  out[t] = staged[127 - t];
}

int main() {
  float *in = device_array<float>(128);
  float *out = device_array<float>(128);
  racy<<<1, 128>>>(in, out);
  fixed<<<1, 128>>>(in, out);
}
