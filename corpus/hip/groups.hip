// Cooperative groups, with tiles of up to a wavefront.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>

namespace cg = cooperative_groups;

__device__ int sum_of(cg::thread_group group, int *scratch, int value) {
  for (int step = group.size() / 2; step > 0; step /= 2) {
    scratch[group.thread_rank()] = value;
    group.sync();
    if (group.thread_rank() < step) value += scratch[group.thread_rank() + step];
    group.sync();
  }
  return value;
}

// A wrong value would make all threads store to one place.
// expect: clean
__global__ void tiles(int *out) {
  __shared__ int scratch[128];
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<64> tile = cg::tiled_partition<64>(block);
  const int t = block.thread_rank();
  bool right = tile.shfl(t, 63) == tile.meta_group_rank() * 64 + 63 && cg::tiled_partition<16>(block).ballot(t % 2) == 0xaaaa;
  right &= sum_of(block, scratch, 1) == 128 || t != 0;
  right &= sum_of(tile, scratch + t / 64 * 64, 1) == 64 || t % 64 != 0;
  if (t % 2) {
    cg::coalesced_group odd = cg::coalesced_threads();
    right &= odd.size() == 32 && odd.shfl(t, 31) == t / 64 * 64 + 63;
  }
  out[right ? t : 1] = t;
}

__global__ void across_blocks(int *data, int *out) {
  cg::grid_group grid = cg::this_grid();
  data[grid.thread_rank()] = 1;
  grid.sync();
  out[grid.thread_rank()] = data[grid.size() - 1 - grid.thread_rank()];
}

// expect: data-race fixed
__global__ void tile_for_block(int *data) {
  __shared__ int staged[128];
  cg::thread_block block = cg::this_thread_block();
  staged[threadIdx.x] = data[threadIdx.x];
  cg::tiled_partition<64>(block).sync();
  data[threadIdx.x] = staged[127 - threadIdx.x];
}

void run(int *data, int *out) {
  tiles<<<1, 128>>>(out);
  void *arguments[] = {&data, &out};
  hipLaunchCooperativeKernel((void *)across_blocks, dim3(4), dim3(64), arguments, 0, 0);
  tile_for_block<<<1, 128>>>(data);
}
