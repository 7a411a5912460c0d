// The spellings of Hopper's instructions. No flag names an architecture, so they choose it.
// flags: --only bugs
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/ptx>

__device__ unsigned shared_address(const void *at) { return __cvta_generic_to_shared(at); }

// expect: data-race unfixed
__global__ void only_on_hopper(int *out) {
#if __CUDA_ARCH__ >= 900
  out[0] = threadIdx.x;
#endif
}

// expect: clean
__global__ void library_barrier(const float *in, float *out) {
  __shared__ alignas(16) float staged[64];
  __shared__ cuda::barrier<cuda::thread_scope_block> landed;
  if (threadIdx.x == 0) init(&landed, blockDim.x);
  cuda::ptx::fence_proxy_async();
  __syncthreads();
  if (threadIdx.x == 0) cuda::memcpy_async(staged, in, cuda::aligned_size_t<16>(sizeof staged), landed);
  landed.arrive_and_wait();
  out[threadIdx.x] = staged[63 - threadIdx.x];
}

__global__ void __cluster_dims__(2, 1, 1) remote_store(int *out) {
  __shared__ int inbox[64];
  __shared__ uint64_t landed;
  auto cluster = cooperative_groups::this_cluster();
  if (threadIdx.x == 0) {
    cuda::ptx::mbarrier_init(&landed, 1);
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(&landed)) "n"(256));
  }
  cluster.sync();
  unsigned peer = cluster.block_rank() ^ 1;
  cuda::ptx::st_async(cluster.map_shared_rank(&inbox[threadIdx.x], peer), (int)threadIdx.x,
                      cluster.map_shared_rank(&landed, peer));
  while (!cuda::ptx::mbarrier_try_wait_parity(&landed, 0)) {}
  out[64 * blockIdx.x + threadIdx.x] = inbox[63 - threadIdx.x];
  cluster.sync();
}

template <int N> __device__ void start(float *sum, uint64_t operands) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n%5k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
               : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3]) : "l"(operands), "n"(N));
  asm volatile("wgmma.commit_group.sync.aligned;");
}

// Each half of the array is read while the product for the other half runs.
template <int IN_FLIGHT> __device__ void take_turns(float *out) {
  __shared__ alignas(128) short tile[64 * 16];
  uint64_t operands = (shared_address(tile) & 0x3ffff) >> 4 | 8ull << 16 | 16ull << 32;
  float sums[2][4] = {}, total = 0;
  start<8>(sums[0], operands);
  for (int step = 0; step < 4; step++) {
    start<8>(sums[~step & 1], operands);
    for (float &sum : sums[step & 1]) asm volatile("" : "+f"(sum));
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(IN_FLIGHT));
    total += sums[step & 1][3];
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;");
  out[threadIdx.x] = total;
}
__global__ void waits_for_the_older(float *out) { take_turns<1>(out); }

// expect: data-race unfixed
__global__ void waits_for_neither(float *out) { take_turns<2>(out); }

// expect: data-race fixed
__global__ void early_use_in_registers(float *out) {
  __shared__ alignas(128) short tile[64 * 16];
  float sum[4] = {0, 0, 0, 0};
  for (int step = 0; step < 2; step++) start<8>(sum, (shared_address(tile) & 0x3ffff) >> 4 | 8ull << 16 | 16ull << 32);
  out[threadIdx.x] = 2 * sum[1];
}

void run(float *in, float *out, int *numbers) {
  only_on_hopper<<<1, 64>>>(numbers);
  library_barrier<<<1, 64>>>(in, out);
  remote_store<<<2, 64>>>(numbers);
  waits_for_the_older<<<1, 128>>>(out);
  waits_for_neither<<<1, 128>>>(out);
  early_use_in_registers<<<1, 128>>>(out);
}
