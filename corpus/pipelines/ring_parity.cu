// The readers of a two-stage ring never flip the parity: on the second lap they pass too early or, if the copy is quick, never.
#include "async.h"

// expect: data-race unfixed
__global__ void racy(const float *in, float *out) {
  __shared__ alignas(128) float ring[2][128];
  __shared__ uint64_t filled[2], drained[2];
  for (int slot = 0; slot < 2; slot++) {
    gate_setup(&filled[slot], 1);
    gate_setup(&drained[slot], 128);
  }
  if (threadIdx.x == 128) {
    for (int step = 0; step < 6; step++) {
      int slot = step % 2, lap = step / 2;
      if (lap > 0) gate_wait(&drained[slot], (lap - 1) % 2);
      gate_arrive_expecting(&filled[slot], sizeof ring[0]);
      bulk_load(ring[slot], in + 128 * step, sizeof ring[0], &filled[slot]);
    }
  } else if (threadIdx.x < 128) {
    float total = 0;
    for (int step = 0; step < 6; step++) {
      int slot = step % 2;
      gate_wait(&filled[slot], 0);
      total += ring[slot][127 - threadIdx.x];
      proxy_fence();
      gate_arrive(&drained[slot]);
    }
    out[threadIdx.x] = total;
  }
}

// expect: clean
__global__ void fixed(const float *in, float *out) {
  __shared__ alignas(128) float ring[2][128];
  __shared__ uint64_t filled[2], drained[2];
  for (int slot = 0; slot < 2; slot++) {
    gate_setup(&filled[slot], 1);
    gate_setup(&drained[slot], 128);
  }
  if (threadIdx.x == 128) {
    for (int step = 0; step < 6; step++) {
      int slot = step % 2, lap = step / 2;
      if (lap > 0) gate_wait(&drained[slot], (lap - 1) % 2);
      gate_arrive_expecting(&filled[slot], sizeof ring[0]);
      bulk_load(ring[slot], in + 128 * step, sizeof ring[0], &filled[slot]);
    }
  } else if (threadIdx.x < 128) {
    float total = 0;
    for (int step = 0; step < 6; step++) {
      int slot = step % 2;
      gate_wait(&filled[slot], step / 2 % 2);
      total += ring[slot][127 - threadIdx.x];
      proxy_fence();
      gate_arrive(&drained[slot]);
    }
    out[threadIdx.x] = total;
  }
}

int main() {
  float *in = device_array<float>(6 * 128);
  float *out = device_array<float>(128);
  racy<<<1, 160>>>(in, out);
  fixed<<<1, 160>>>(in, out);
}
