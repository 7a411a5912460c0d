// A block's own atomics do not hide its plain access from the atomics of other blocks.
// flags: --only bugs
#include <cooperative_groups.h>

// expect: data-race unfixed
__global__ void first_block_zeroes(const int *in, int *total) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i == 0) *total = 0;
  __syncthreads();
  atomicAdd(total, in[i]);
}

__global__ void first_block_zeroes_bins(const unsigned char *in, unsigned *bins, int n) {
  __shared__ unsigned own[256];
  int t = threadIdx.x;
  if (blockIdx.x == 0) bins[t] = 0;
  own[t] = 0;
  __syncthreads();
  for (int i = blockIdx.x * 256 + t; i < n; i += gridDim.x * 256) atomicAdd(own + in[i], 1);
  __syncthreads();
  atomicAdd(bins + t, own[t]);
}

__global__ void block_scope_first(int *total) {
  if (threadIdx.x > 0) return;
  if (blockIdx.x == 0) atomicAdd_block(total, 1);
  atomicAdd(total, 1);
}

// expect: clean
__global__ void each_block_zeroes_its_own(const int *in, int *totals) {
  if (threadIdx.x == 0) totals[blockIdx.x] = 0;
  __syncthreads();
  atomicAdd(totals + blockIdx.x, in[blockIdx.x * blockDim.x + threadIdx.x]);
}

__global__ void zeroed_behind_a_flag(const int *in, int *total, int *ready) {
  if (threadIdx.x == 0 && blockIdx.x == 0) {
    *total = 0;
    __threadfence();
    atomicExch(ready, 1);
  }
  if (threadIdx.x == 0) while (!atomicAdd(ready, 0)) {}
  __syncthreads();
  atomicAdd(total, in[threadIdx.x]);
}

// The blocks take turns, and the last has seen every increment when it resets the counter.
__global__ void reset_by_the_last(int *turn, int *sums) {
  if (threadIdx.x == 0) while (*(volatile int *)turn != blockIdx.x) {}
  __syncthreads();
  sums[threadIdx.x] += 1;
  __syncthreads();
  if (threadIdx.x > 0) return;
  __threadfence();
  if (blockIdx.x == gridDim.x - 1) *turn = 0;
  else atomicAdd(turn, 1);
}

__global__ void zeroed_before_grid_barrier(const int *in, int *total) {
  auto grid = cooperative_groups::this_grid();
  if (grid.thread_rank() == 0) *total = 0;
  grid.sync();
  atomicAdd(total, in[grid.thread_rank()]);
}

void run(int *a, int *b, int *c, unsigned char *bytes, unsigned *bins) {
  first_block_zeroes<<<65536, 1024>>>(a, b);
  first_block_zeroes_bins<<<128, 256>>>(bytes, bins, 1 << 30);
  block_scope_first<<<4096, 1024>>>(b);
  each_block_zeroes_its_own<<<4096, 256>>>(a, b);
  zeroed_behind_a_flag<<<4, 64>>>(a, b, c);
  reset_by_the_last<<<3, 64>>>(a, b);
  void *arguments[] = {&a, &b};
  cudaLaunchCooperativeKernel((void *)zeroed_before_grid_barrier, 4, 64, arguments);
}
