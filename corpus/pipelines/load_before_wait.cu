// The tile is read while its tensor copy is in flight; a block barrier does not wait for the copy.
#include "async.h"

// expect: data-race fixed
__global__ void racy(const __grid_constant__ CUtensorMap map, float *out) {
  __shared__ alignas(128) float tile[8][16];
  __shared__ uint64_t landed;
  int t = threadIdx.x;
  gate_setup(&landed, 1);
  if (t == 0) {
    gate_arrive_expecting(&landed, sizeof tile);
    box_load(tile, &map, 0, 8 * blockIdx.x, &landed);
  }
  __syncthreads();
  out[128 * blockIdx.x + t] = tile[t % 8][t / 8];
  gate_wait(&landed, 0);
}

// expect: clean
__global__ void fixed(const __grid_constant__ CUtensorMap map, float *out) {
  __shared__ alignas(128) float tile[8][16];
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

int main() {
  CUtensorMap map = matrix_map(device_array<float>(32 * 16), 32, 16, 8, 16);
  float *out = device_array<float>(32 * 16);
  racy<<<4, 128>>>(map, out);
  fixed<<<4, 128>>>(map, out);
}
