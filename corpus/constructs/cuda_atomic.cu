// cuda::atomic has its own order and scope.
// flags: --only bugs --block 32 --grid 2
#include <cuda/atomic>

using Flag = cuda::atomic<int, cuda::thread_scope_device>;
__device__ Flag ready;

template <cuda::memory_order Store, cuda::memory_order Load>
__device__ void hand_over(int *data, int *out) {
  if (threadIdx.x != 0) return;
  if (blockIdx.x == 0) {
    *data = 42;
    ready.store(1, Store);
  } else {
    while (ready.load(Load) == 0) {}
    *out = *data;
  }
}

// expect: clean
__global__ void counted(Flag *count, float *total) {
  count->fetch_add(1, cuda::memory_order_relaxed);
  cuda::atomic_ref<float, cuda::thread_scope_device>(*total).fetch_add(1.f);
}

__global__ void released(int *data, int *out) {
  hand_over<cuda::memory_order_release, cuda::memory_order_acquire>(data, out);
}

// expect: data-race unfixed
__global__ void relaxed(int *data, int *out) {
  hand_over<cuda::memory_order_relaxed, cuda::memory_order_relaxed>(data, out);
}

__global__ void block_scope(int *count) { cuda::atomic_ref<int, cuda::thread_scope_block>(*count).fetch_add(1); }
