// The readers hand a stage back before they read it, so the producer's next copy can land under them.
#include "async.h"

// expect: data-race unfixed
__global__ void __launch_bounds__(256, 1) racy(const float *in, float *out) {
  __shared__ alignas(128) float ring[2][128];
  __shared__ uint64_t filled[2], drained[2];
  for (int slot = 0; slot < 2; slot++) {
    gate_setup(&filled[slot], 1);
    gate_setup(&drained[slot], 128);
  }
  if (threadIdx.x >= 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x < 160 && elected()) {
      for (int step = 0; step < 6; step++) {
        int slot = step % 2;
        gate_wait(&drained[slot], (step / 2 + 1) % 2);  // A new barrier lets parity 1 through.
        gate_arrive_expecting(&filled[slot], sizeof ring[0]);
        bulk_load(ring[slot], in + 128 * step, sizeof ring[0], &filled[slot]);
      }
    }
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    float total = 0;
    for (int step = 0; step < 6; step++) {
      int slot = step % 2;
      gate_wait(&filled[slot], step / 2 % 2);
      gate_arrive(&drained[slot]);
      total += ring[slot][127 - threadIdx.x];
    }
    out[threadIdx.x] = total;
  }
}

// expect: clean
__global__ void __launch_bounds__(256, 1) fixed(const float *in, float *out) {
  __shared__ alignas(128) float ring[2][128];
  __shared__ uint64_t filled[2], drained[2];
  for (int slot = 0; slot < 2; slot++) {
    gate_setup(&filled[slot], 1);
    gate_setup(&drained[slot], 128);
  }
  if (threadIdx.x >= 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x < 160 && elected()) {
      for (int step = 0; step < 6; step++) {
        int slot = step % 2;
        gate_wait(&drained[slot], (step / 2 + 1) % 2);  // A new barrier lets parity 1 through.
        gate_arrive_expecting(&filled[slot], sizeof ring[0]);
        bulk_load(ring[slot], in + 128 * step, sizeof ring[0], &filled[slot]);
      }
    }
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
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
  racy<<<1, 256>>>(in, out);
  fixed<<<1, 256>>>(in, out);
}
