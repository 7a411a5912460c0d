// cuda::barrier in shared memory, which clang refuses as nvcc writes it. Arriving releases and waiting acquires.
// flags: --only bugs --block 64 --grid 1
#include <cuda/barrier>

using Barrier = cuda::barrier<cuda::thread_scope_block>;

// expect: clean
__global__ void each_round(int *out) {
  __shared__ Barrier barrier;
  __shared__ int slots[64];
  int t = threadIdx.x;
  if (t == 0) init(&barrier, blockDim.x);
  __syncthreads();
  for (int round = 0; round < 3; ++round) {
    slots[t] = t + round;
    barrier.arrive_and_wait();
    out[t] += slots[63 - t];
    barrier.arrive_and_wait();
  }
}

__global__ void copy_then_wait(const int *in, int *out) {
  __shared__ Barrier barrier;
  __shared__ int slots[64];
  int t = threadIdx.x;
  if (t == 0) init(&barrier, blockDim.x);
  __syncthreads();
  cuda::memcpy_async(slots + t, in + t, sizeof(int), barrier);
  barrier.arrive_and_wait();
  out[t] = slots[63 - t];
}

// expect: data-race
__global__ void write_after_arriving(int *out) {
  __shared__ Barrier barrier;
  __shared__ int slots[64];
  int t = threadIdx.x;
  if (t == 0) init(&barrier, blockDim.x);
  __syncthreads();
  auto token = barrier.arrive();
  slots[t] = t;
  barrier.wait(std::move(token));
  out[t] = slots[63 - t];
}
