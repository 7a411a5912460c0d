// A flag that is already up at the launch lets the reader pass too early, but no caller starts it so.
#include <cuda/atomic>

// expect: input-dependent-race
__global__ void hand_over(int *ready, int *data, int *out) {
  cuda::atomic_ref<int, cuda::thread_scope_device> flag(*ready);
  if (threadIdx.x != 0) return;
  if (blockIdx.x == 0) {
    *data = 7;
    flag.store(1, cuda::memory_order_release);
    flag.notify_all();
  } else {
    flag.wait(0, cuda::memory_order_acquire);
    out[blockIdx.x] = *data;
  }
}

void run(int *ready, int *data, int *out) { hand_over<<<3, 32>>>(ready, data, out); }
