// The lanes of a wavefront run together, so only one instruction or two arms of a branch can race within it.
#include <hip/hip_runtime.h>

// expect: proved
__global__ void last_steps(const int *in, int *out) {
  __shared__ volatile int sums[128];
  int t = threadIdx.x;
  sums[t] = in[t];
  __syncthreads();
  if (t < 64)
    for (int step = 64; step > 0; step /= 2) sums[t] += sums[t + step];
  if (t == 0) *out = sums[0];
}

__global__ void one_after_another(int *out) {
  __shared__ volatile int slot;
  if (threadIdx.x == 0) slot = 1;
  if (threadIdx.x == 63) *out = slot;
}

// expect: clean
__global__ void shift_structs(float4 *data) {
  __shared__ float4 row[65];
  row[threadIdx.x + 1] = data[threadIdx.x];
  row[threadIdx.x] = row[threadIdx.x + 1];
  data[threadIdx.x] = row[threadIdx.x];
}

// Lanes 32 to 63 of the first wavefront read too, but the second wavefront's read is what races.
// expect: data-race fixed
__global__ void next_wavefront(int *out) {
  __shared__ volatile int slot;
  if (threadIdx.x == 0) slot = 1;
  out[threadIdx.x] = slot;
}

// A fix may not be `__syncwarp()`.
__global__ void two_arms(int *out) {
  __shared__ volatile int slot;
  if (threadIdx.x == 0) {
    slot = 1;
  } else {
    out[threadIdx.x] = slot;
  }
}

// expect: data-race unfixed
__global__ void one_instruction(int *out) { out[threadIdx.x / 2] = threadIdx.x; }

// Every lane stores the same sum, and all but one of the additions are lost.
__global__ void lost_update(int *counts, int bin) { counts[bin] = counts[bin] + 1; }

void run(int *in, int *out, float4 *rows, int bin) {
  last_steps<<<1, 128>>>(in, out);
  one_after_another<<<1, 64>>>(out);
  shift_structs<<<1, 64>>>(rows);
  next_wavefront<<<1, 128>>>(out);
  two_arms<<<1, 64>>>(out);
  one_instruction<<<1, 64>>>(out);
  lost_update<<<1, 64>>>(out, bin);
}
