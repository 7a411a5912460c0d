// Habits of production code that are accepted by default. No kernel here is racy.
#include "async.h"

// expect: clean

// No fence follows the init, and the copy starts before its bytes are announced.
__global__ void bare_init(const float *in, float *out) {
  __shared__ alignas(128) float staged[128];
  __shared__ uint64_t landed;
  int t = threadIdx.x;
  if (t == 0) gate_init(&landed, 1);
  __syncthreads();
  if (t == 0) {
    bulk_load(staged, in, sizeof staged, &landed);
    gate_arrive_expecting(&landed, sizeof staged);
  }
  gate_wait(&landed, 0);
  out[t] = staged[127 - t];
}

// A barrier, but no proxy fence, lies between ordinary reads and the copy that replaces what they read.
__global__ void refill_after_reads(const float *in, float *out) {
  __shared__ alignas(128) float staged[128];
  __shared__ uint64_t landed;
  int t = threadIdx.x;
  gate_setup(&landed, 1);
  for (int row = 0; row < 3; row++) {
    if (t == 0) {
      gate_arrive_expecting(&landed, sizeof staged);
      bulk_load(staged, in + 128 * row, sizeof staged, &landed);
    }
    gate_wait(&landed, row % 2);
    out[128 * row + t] = staged[127 - t];
    __syncthreads();
  }
}

// Only the issuing thread fences, after the barrier.
__global__ void issuer_fences(const float *in, float *out) {
  __shared__ alignas(128) float staged[128];
  int t = threadIdx.x;
  staged[127 - t] = in[t];
  __syncthreads();
  if (t == 0) {
    proxy_fence();
    bulk_store(out, staged, sizeof staged);
    bulk_commit();
    bulk_wait_read();
  }
}

// One thread's wait for a product is taken to cover the reads of its whole warpgroup.
__global__ void one_thread_refills(const __half *in, float *out) {
  __shared__ alignas(128) __half both[72 * 16];
  __shared__ uint64_t landed;
  int t = threadIdx.x;
  gate_setup(&landed, 1);
  float sum[4] = {};
  for (int step = 0; step < 3; step++) {
    if (t == 0) {
      gate_arrive_expecting(&landed, sizeof both);
      bulk_load(both, in + 72 * 16 * step, sizeof both, &landed);
    }
    gate_wait(&landed, step % 2);
    product_start(sum, both, both + 64 * 16);
    product_wait(sum);
  }
  for (int i = 0; i < 4; i++) out[4 * t + i] = sum[i];
}

// The instructions of a dependent launch do nothing inside one grid.
__global__ void dependent_launch(const float *in, float *out) {
  asm volatile("griddepcontrol.wait;" ::: "memory");
  out[threadIdx.x] = in[threadIdx.x];
  asm volatile("griddepcontrol.launch_dependents;");
}

int main() {
  float *in = device_array<float>(512), *out = device_array<float>(512);
  bare_init<<<1, 128>>>(in, out);
  refill_after_reads<<<1, 128>>>(in, out);
  issuer_fences<<<1, 128>>>(in, out);
  one_thread_refills<<<1, 128>>>(device_array<__half>(3 * 72 * 16), out);
  dependent_launch<<<1, 128>>>(in, out);
}
