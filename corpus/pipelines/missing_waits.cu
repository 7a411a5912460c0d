// Each kernel lacks one wait, which the patch writes with the file's helpers and the stage and parity of its loop.
#include "async.h"

constexpr int STAGES = 2, STEPS = 7;

// expect: data-race fixed, incomplete
__global__ void producer_runs_ahead(const float *in, float *out) {
  __shared__ alignas(128) float ring[STAGES][128];
  __shared__ uint64_t full[STAGES], empty[STAGES];
  for (int i = 0; i < STAGES; i++) {
    gate_setup(&full[i], 1);
    gate_setup(&empty[i], 128);
  }
  if (threadIdx.x == 128) {
    for (int step = 0; step < STEPS; step++) {
      int stage = step % STAGES;
      gate_arrive_expecting(&full[stage], sizeof ring[0]);
      bulk_load(ring[stage], in + 128 * step, sizeof ring[0], &full[stage]);
    }
  } else if (threadIdx.x < 128) {
    for (int step = 0; step < STEPS; step++) {
      int stage = step % STAGES;
      gate_wait(&full[stage], step / STAGES % 2);
      out[128 * step + threadIdx.x] = ring[stage][127 - threadIdx.x];
      gate_arrive(&empty[stage]);
    }
  }
}

// expect: data-race fixed

// The parity flips in a lap's last stage, so the wait has to stand ahead of that.
__global__ void consumer_runs_ahead(const float *in, float *out) {
  __shared__ alignas(128) float ring[STAGES][128];
  __shared__ uint64_t full[STAGES], empty[STAGES];
  for (int i = 0; i < STAGES; i++) {
    gate_setup(full + i, 1);
    gate_setup(empty + i, 128);
  }
  int parity = threadIdx.x / 128;
  if (threadIdx.x == 128) {
    for (int step = 0; step < STEPS; step++) {
      int stage = step % STAGES;
      gate_wait(empty + stage, parity);
      if (stage == STAGES - 1) parity ^= 1;
      gate_arrive_expecting(full + stage, sizeof ring[0]);
      bulk_load(ring[stage], in + 128 * step, sizeof ring[0], full + stage);
    }
  } else if (threadIdx.x < 128) {
    for (int step = 0; step < STEPS; step++) {
      int stage = step % STAGES;
      if (stage == STAGES - 1) parity ^= 1;
      out[128 * step + threadIdx.x] = ring[stage][127 - threadIdx.x];
      gate_arrive(empty + stage);
    }
  }
}

__global__ void store_still_reads(const float *in, float *out) {
  __shared__ alignas(128) float staged[128];
  int t = threadIdx.x;
  for (int row = 0; row < 3; row++) {
    staged[127 - t] = in[128 * row + t];
    proxy_fence();
    __syncthreads();
    if (t == 0) {
      bulk_store(out + 128 * row, staged, sizeof staged);
      bulk_commit();
    }
    __syncthreads();
  }
}

// Only the second warp group runs the epilogue, so it needs a named barrier.
__global__ void epilogue_of_one_group(const float *in, float *out) {
  __shared__ alignas(128) float staged[128];
  if (threadIdx.x >= 128) {
    int t = threadIdx.x - 128;
    staged[127 - t] = in[t];
    proxy_fence();
    if (t == 0) {
      bulk_store(out, staged, sizeof staged);
      bulk_commit();
      bulk_wait_read();
    }
  }
}

int main() {
  float *in = device_array<float>(STEPS * 128), *out = device_array<float>(STEPS * 128);
  producer_runs_ahead<<<1, 160>>>(in, out);
  consumer_runs_ahead<<<1, 160>>>(in, out);
  store_still_reads<<<1, 128>>>(in, out);
  epilogue_of_one_group<<<1, 256>>>(in, out);
}
