// Cooperative groups: a tile's sync orders that tile alone, and only a grid's sync orders blocks.
// flags: --only bugs --block 64 --grid 2
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;

// expect: clean
__global__ void within_a_tile(int *out) {
  __shared__ int slots[64];
  auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  slots[threadIdx.x] = threadIdx.x;
  tile.sync();
  out[cg::this_grid().thread_rank()] = slots[threadIdx.x ^ 15] + tile.shfl_down(1, 1) + tile.ballot(true);
}

__global__ void reduce_and_scan(const float *in, float *sums, int *out) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  int first = 64 * blockIdx.x + 32 * warp.meta_group_rank();
  float sum = cg::reduce(warp, in[threadIdx.x], cg::plus<float>());
  if (warp.thread_rank() == 0) sums[first] = sum + 1;
  out[first + cg::exclusive_scan(warp, 1)] = cg::reduce(warp, (int)threadIdx.x, cg::greater<int>()) + threadIdx.x;
}

__global__ void coalesced_append(int *count, int *out) {
  if (threadIdx.x % 3 == 0) {
    auto active = cg::coalesced_threads();
    int base = 0;
    if (active.thread_rank() == 0) base = atomicAdd(count, active.size());
    out[active.shfl(base, 0) + active.thread_rank()] = threadIdx.x;
  }
}

__global__ void whole_grid(int *data, int *out) {
  cg::grid_group grid = cg::this_grid();
  data[grid.thread_rank()] = threadIdx.x;
  grid.sync();
  out[grid.thread_rank()] = data[grid.size() - 1 - grid.thread_rank()];
}

// expect: data-race fixed
__global__ void across_tiles(int *out) {
  __shared__ int slots[64];
  cg::thread_block block = cg::this_thread_block();
  auto tile = cg::tiled_partition<16>(block);
  slots[threadIdx.x] = threadIdx.x;
  tile.sync();
  out[64 * blockIdx.x + threadIdx.x] = slots[threadIdx.x ^ 48];
}

// expect: data-race unfixed
__global__ void block_sync_for_a_grid(int *data, int *out) {
  cg::grid_group grid = cg::this_grid();
  data[grid.thread_rank()] = threadIdx.x;
  cg::this_thread_block().sync();
  out[grid.thread_rank()] = data[grid.size() - 1 - grid.thread_rank()];
}
