// The barrier counts threads, but one lane of each warp arrives.
#include "async.h"

// expect: deadlock unfixed, incomplete
__global__ void racy(const float *in, float *out) {
  __shared__ float staged[128];
  __shared__ uint64_t written;
  int t = threadIdx.x;
  gate_setup(&written, blockDim.x);
  staged[t] = in[t];
  __syncwarp();
  if (elected()) gate_arrive(&written);
  gate_wait(&written, 0);
  out[t] = staged[127 - t];
}

// expect: clean
__global__ void fixed(const float *in, float *out) {
  __shared__ float staged[128];
  __shared__ uint64_t written;
  int t = threadIdx.x;
  gate_setup(&written, blockDim.x / 32);
  staged[t] = in[t];
  __syncwarp();
  if (elected()) gate_arrive(&written);
  gate_wait(&written, 0);
  out[t] = staged[127 - t];
}

int main() {
  float *in = device_array<float>(128);
  float *out = device_array<float>(128);
  racy<<<1, 128>>>(in, out);
  fixed<<<1, 128>>>(in, out);
}
