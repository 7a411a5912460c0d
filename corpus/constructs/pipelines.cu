// An asynchronous copy may land any time up to its thread's wait. Other threads need a barrier after that.
// flags: --only bugs --block 64 --grid 1
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda/pipeline>
#include <cuda_pipeline.h>
namespace cg = cooperative_groups;

// expect: clean
__global__ void wait_then_barrier(const int *in, int *out) {
  __shared__ int slots[64];
  int t = threadIdx.x;
  __pipeline_memcpy_async(slots + t, in + t, sizeof(int));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  out[t] = slots[63 - t];
}

__global__ void block_pipeline(const int *in, int *out) {
  __shared__ int slots[2][64];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto block = cg::this_thread_block();
  auto pipe = cuda::make_pipeline(block, &state);
  for (int round = 0; round < 4; ++round) {
    pipe.producer_acquire();
    cuda::memcpy_async(block, slots[round % 2], in + 64 * round, sizeof(slots[0]), pipe);
    pipe.producer_commit();
    pipe.consumer_wait();
    out[threadIdx.x] += slots[round % 2][63 - threadIdx.x];
    pipe.consumer_release();
  }
}

__global__ void group_copy(const int *in, int *out) {
  __shared__ int slots[64];
  auto block = cg::this_thread_block();
  cg::memcpy_async(block, slots, in, sizeof(slots));
  cg::wait(block);
  out[threadIdx.x] = slots[63 - threadIdx.x];
}

// expect: data-race fixed
__global__ void wait_alone(const int *in, int *out) {
  __shared__ int slots[64];
  int t = threadIdx.x;
  auto pipe = cuda::make_pipeline();
  pipe.producer_acquire();
  cuda::memcpy_async(slots + t, in + t, sizeof(int), pipe);
  pipe.producer_commit();
  pipe.consumer_wait();
  out[t] = slots[63 - t];
}

// expect: data-race
__global__ void barrier_before_wait(const int *in, int *out) {
  __shared__ int slots[64];
  int t = threadIdx.x;
  __pipeline_memcpy_async(slots + t, in + t, sizeof(int));
  __pipeline_commit();
  __syncthreads();
  __pipeline_wait_prior(0);
  out[t] = slots[63 - t];
}
