// A copy that a cuda::barrier or a pipeline tracks has landed only for those who wait there.
// flags: --only bugs --block 64 --grid 1
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda/barrier>
#include <cuda/pipeline>
namespace cg = cooperative_groups;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

template <bool WAITS> __device__ void by_roles(const int *in, int *out) {
  __shared__ int slots[2][32];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  int lane = threadIdx.x % 32;
  auto role = threadIdx.x < 32 ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer;
  auto pipe = cuda::make_pipeline(cg::this_thread_block(), &state, role);
  for (int k = 0; k < 5; ++k) {
    if (role == cuda::pipeline_role::producer) {
      pipe.producer_acquire();
      cuda::memcpy_async(&slots[k % 2][lane], in + 32 * k + lane, sizeof(int), pipe);
      pipe.producer_commit();
      if (!WAITS) out[32 + lane] += slots[k % 2][lane];
    } else {
      pipe.consumer_wait();
      out[lane] += slots[k % 2][31 - lane];
      pipe.consumer_release();
    }
  }
}

// expect: clean
__global__ void roles(const int *in, int *out) { by_roles<true>(in, out); }

__global__ void rounds_in_place(int *data) {
  __shared__ Barrier landed;
  __shared__ int slots[64];
  auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&landed, 64);
  block.sync();
  for (int k = 0; k < 3; ++k) {
    cuda::memcpy_async(block, slots, data + 64 * k, cuda::aligned_size_t<4>(sizeof slots), landed);
    landed.arrive_and_wait();
    data[64 * k + threadIdx.x] = slots[63 - threadIdx.x];
    block.sync();
  }
}

__global__ void one_waits_for_all(const int *in, int *out) {
  __shared__ Barrier landed;
  __shared__ int slots[64];
  int t = threadIdx.x;
  if (t == 0) init(&landed, 64);
  __syncthreads();
  cuda::memcpy_async(slots + t, in + t, sizeof(int), landed);
  auto token = landed.arrive();
  if (t == 0) landed.wait(std::move(token));
  __syncthreads();
  out[t] = slots[63 - t];
}

__global__ void waits_both_ways(const int *in, int *out) {
  __shared__ Barrier landed;
  __shared__ int slots[64];
  int t = threadIdx.x;
  if (t == 0) init(&landed, 64);
  __syncthreads();
  cuda::memcpy_async(slots + t, in + t, sizeof(int), landed);
  auto token = landed.arrive();
  asm volatile("cp.async.wait_all;" ::: "memory");
  int own = slots[t];
  landed.wait(std::move(token));
  out[t] = own + slots[63 - t];
}

__global__ void group_stages(const int *in, int *out) {
  __shared__ alignas(16) int slots[2][64];
  auto block = cg::this_thread_block();
  cg::memcpy_async(block, slots[0], in, sizeof slots[0]);
  for (int k = 0; k < 3; ++k) {
    cg::memcpy_async(block, slots[(k + 1) % 2], in + 64 * (k + 1), sizeof slots[0]);
    cg::wait_prior<1>(block);
    out[threadIdx.x] += slots[k % 2][63 - threadIdx.x];
    block.sync();
  }
  cg::wait(block);
}

// expect: data-race unfixed
__global__ void producer_reads(const int *in, int *out) { by_roles<false>(in, out); }

// expect: data-race fixed
__global__ void block_barrier_instead(const int *in, int *out) {
  __shared__ Barrier landed;
  __shared__ int slots[64];
  int t = threadIdx.x;
  if (t == 0) init(&landed, 64);
  __syncthreads();
  cuda::memcpy_async(slots + t, in + t, sizeof(int), landed);
  __syncthreads();
  out[t] = slots[63 - t];
}

// expect: data-race unfixed
__global__ void other_barrier(const int *in, int *out) {
  __shared__ Barrier landed[2];
  __shared__ int slots[2][64];
  int t = threadIdx.x;
  if (t < 2) init(landed + t, 64);
  __syncthreads();
  cuda::memcpy_async(&slots[0][t], in + t, sizeof(int), landed[0]);
  cuda::memcpy_async(&slots[1][t], in + 64 + t, sizeof(int), landed[1]);
  landed[0].arrive_and_wait();
  out[t] = slots[0][t] + slots[1][t];
}

__global__ void thread_pipeline(const int *in, int *out) {
  __shared__ int slots[2][64];
  int t = threadIdx.x;
  auto pipe = cuda::make_pipeline();
  for (int k = 0; k < 2; ++k) {
    pipe.producer_acquire();
    cuda::memcpy_async(&slots[k][t], in + 64 * k + t, sizeof(int), pipe);
    pipe.producer_commit();
  }
  pipe.consumer_wait();
  out[t] = slots[0][t] + slots[1][t];
}
