// A block can exit, and lose its shared memory, while its neighbour still reads it.
#include "async.h"
#include <cooperative_groups.h>

// expect: data-race fixed
__global__ void __cluster_dims__(2, 1, 1) racy(const float *in, float *out) {
  __shared__ float mine[64];
  auto cluster = cooperative_groups::this_cluster();
  int t = threadIdx.x, i = 64 * blockIdx.x + t;
  mine[t] = in[i];
  cluster.sync();
  out[i] = cluster.map_shared_rank(mine, cluster.block_rank() ^ 1)[t];
}

// expect: clean
__global__ void __cluster_dims__(2, 1, 1) fixed(const float *in, float *out) {
  __shared__ float mine[64];
  auto cluster = cooperative_groups::this_cluster();
  int t = threadIdx.x, i = 64 * blockIdx.x + t;
  mine[t] = in[i];
  cluster.sync();
  out[i] = cluster.map_shared_rank(mine, cluster.block_rank() ^ 1)[t];
  cluster.sync();
}

int main() {
  float *in = device_array<float>(4 * 64);
  float *out = device_array<float>(4 * 64);
  racy<<<4, 64>>>(in, out);
  fixed<<<4, 64>>>(in, out);
}
