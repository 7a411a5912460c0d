// The barrier expects the whole array, but the host's box has 8 of its 12 rows. A box that hangs over the edge still counts in full.
#include "async.h"

// expect: deadlock unfixed, incomplete
__global__ void racy(const __grid_constant__ CUtensorMap map, float *out) {
  __shared__ alignas(128) float tile[12][16];
  __shared__ uint64_t landed;
  int t = threadIdx.x;
  gate_setup(&landed, 1);
  if (t == 0) {
    gate_arrive_expecting(&landed, sizeof tile);
    box_load(tile, &map, 0, 8 * blockIdx.x, &landed);
  }
  gate_wait(&landed, 0);
  out[128 * blockIdx.x + t] = tile[t % 8][t / 8];
}

// expect: clean
__global__ void fixed(const __grid_constant__ CUtensorMap map, float *out) {
  __shared__ alignas(128) float tile[12][16];
  __shared__ uint64_t landed;
  int t = threadIdx.x;
  gate_setup(&landed, 1);
  if (t == 0) {
    gate_arrive_expecting(&landed, 8 * sizeof tile[0]);
    box_load(tile, &map, 0, 8 * blockIdx.x, &landed);
  }
  gate_wait(&landed, 0);
  out[128 * blockIdx.x + t] = tile[t % 8][t / 8];
}

int main() {
  CUtensorMap map = matrix_map(device_array<float>(20 * 16), 20, 16, 8, 16);
  float *out = device_array<float>(3 * 128);
  racy<<<3, 128>>>(map, out);
  fixed<<<3, 128>>>(map, out);
}
