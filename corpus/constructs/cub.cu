// CUB's collectives. Their scratch space needs a barrier before it is used again, and the race is shown at the call.
// flags: --only bugs --block 128 --grid 1
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

using Reduce = cub::BlockReduce<float, 128>;

// expect: clean
__global__ void two_sums(const float *in, float *out) {
  __shared__ Reduce::TempStorage scratch;
  float sum = Reduce(scratch).Sum(in[threadIdx.x]);
  __syncthreads();
  float squares = Reduce(scratch).Sum(in[threadIdx.x] * in[threadIdx.x]);
  if (threadIdx.x == 0) *out = sum + squares;
}

__global__ void scan_gives_slots(int *out) {
  using Scan = cub::BlockScan<int, 128>;
  __shared__ Scan::TempStorage scratch;
  int slot;
  Scan(scratch).ExclusiveSum(1, slot);
  out[slot] = threadIdx.x;
}

__global__ void warp_collectives(int *out, int *totals) {
  __shared__ cub::WarpScan<int>::TempStorage scans[4];
  __shared__ cub::WarpReduce<int>::TempStorage sums[4];
  int warp = threadIdx.x / 32, rank;
  cub::WarpScan<int>(scans[warp]).ExclusiveSum(1, rank);
  int total = cub::WarpReduce<int>(sums[warp]).Sum(rank);
  out[32 * warp + rank] = threadIdx.x;
  if (rank == 0) totals[warp] = total;
}

__global__ void sort(unsigned *keys) {
  using Load = cub::BlockLoad<unsigned, 128, 2, cub::BLOCK_LOAD_TRANSPOSE>;
  using Sort = cub::BlockRadixSort<unsigned, 128, 2>;
  using Store = cub::BlockStore<unsigned, 128, 2, cub::BLOCK_STORE_TRANSPOSE>;
  __shared__ union {
    Load::TempStorage load;
    Sort::TempStorage sort;
    Store::TempStorage store;
  } scratch;
  unsigned own[2];
  Load(scratch.load).Load(keys, own);
  __syncthreads();
  Sort(scratch.sort).Sort(own);
  __syncthreads();
  Store(scratch.store).Store(keys, own);
}

// expect: data-race fixed
__global__ void scratch_used_again(const float *in, float *out) {
  __shared__ Reduce::TempStorage scratch;
  float sum = Reduce(scratch).Sum(in[threadIdx.x]);
  float squares = Reduce(scratch).Sum(in[threadIdx.x] * in[threadIdx.x]);
  if (threadIdx.x == 0) *out = sum + squares;
}
