// With two attributes round its type, a kernel is still a kernel and no helper that unseen code may call.
#include <cooperative_groups.h>

// expect: data-race fixed
template <int THREADS, int ROWS, int COLUMNS>
__global__  __launch_bounds__(THREADS) void  __cluster_dims__(ROWS * COLUMNS, 1, 1) swap(const float *in, float *out) {
  __shared__ float mine[THREADS];
  auto cluster = cooperative_groups::this_cluster();
  int t = threadIdx.x, i = THREADS * blockIdx.x + t;
  mine[t] = in[i];
  cluster.sync();
  out[i] = cluster.map_shared_rank(mine, cluster.block_rank() ^ 1)[t];
}

void run(const float *in, float *out) {
  auto *kernel = swap<64, 2, 1>;
  kernel<<<4, 64>>>(in, out);
}
