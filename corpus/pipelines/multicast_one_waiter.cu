// A multicast signals each block's own barrier; the sender's says nothing about the copy in its neighbour.
#include "async.h"
#include <cooperative_groups.h>

// expect: data-race fixed
__global__ void __cluster_dims__(2, 1, 1) racy(const float *in, float *out) {
  __shared__ alignas(128) float staged[64];
  __shared__ uint64_t landed;
  auto cluster = cooperative_groups::this_cluster();
  int t = threadIdx.x;
  bool sender = cluster.block_rank() == 0;
  if (t == 0) {
    gate_init(&landed, 1);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    proxy_fence();
    gate_arrive_expecting(&landed, sizeof staged);
  }
  cluster.sync();
  if (sender && t == 0)
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 256, [%2], %3;"
                 ::"r"(shared_address(staged)), "l"(__cvta_generic_to_global(in)), "r"(shared_address(&landed)), "h"(uint16_t(3))
                 : "memory");
  if (sender) gate_wait(&landed, 0);
  cluster.sync();
  out[64 * blockIdx.x + t] = staged[63 - t];
  if (!sender) gate_wait(&landed, 0);
}

// expect: clean
__global__ void __cluster_dims__(2, 1, 1) fixed(const float *in, float *out) {
  __shared__ alignas(128) float staged[64];
  __shared__ uint64_t landed;
  auto cluster = cooperative_groups::this_cluster();
  int t = threadIdx.x;
  bool sender = cluster.block_rank() == 0;
  if (t == 0) {
    gate_init(&landed, 1);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    proxy_fence();
    gate_arrive_expecting(&landed, sizeof staged);
  }
  cluster.sync();
  if (sender && t == 0)
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 256, [%2], %3;"
                 ::"r"(shared_address(staged)), "l"(__cvta_generic_to_global(in)), "r"(shared_address(&landed)), "h"(uint16_t(3))
                 : "memory");
  gate_wait(&landed, 0);
  cluster.sync();
  out[64 * blockIdx.x + t] = staged[63 - t];
}

int main() {
  float *in = device_array<float>(64);
  float *out = device_array<float>(2 * 64);
  racy<<<2, 64>>>(in, out);
  fixed<<<2, 64>>>(in, out);
}
