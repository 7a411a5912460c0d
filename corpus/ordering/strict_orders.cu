// Under --strict a relaxed read acquires nothing, and a release is on one flag.
// flags: --only bugs --strict --block 32 --grid 3
#include "look_back.h"

// expect: clean
__global__ void release_acquire(int *flags, int *sums, int *out) {
  auto publish = [](int *flag) { Flag(*flag).store(1, cuda::memory_order_release); };
  look_back(flags, sums, out, publish, [](int *flag) { while (!Flag(*flag).load(cuda::memory_order_acquire)) {} });
}

__global__ void relaxed_then_fence(int *flags, int *sums, int *out) {
  auto publish = [](int *flag) { Flag(*flag).store(1, cuda::memory_order_release); };
  look_back(flags, sums, out, publish, [](int *flag) { while (!Flag(*flag).load(cuda::memory_order_relaxed)) {} cuda::atomic_thread_fence(cuda::memory_order_acquire); });
}

__global__ void fence_then_relaxed(int *flags, int *sums, int *out) {
  auto publish = [](int *flag) { __threadfence(); Flag(*flag).store(1, cuda::memory_order_relaxed); };
  look_back(flags, sums, out, publish, [](int *flag) { while (!Flag(*flag).load(cuda::memory_order_acquire)) {} });
}

__global__ void volatile_flag(int *flags, int *sums, int *out) {
  auto publish = [](int *flag) { __threadfence(); *(volatile int *)flag = 1; };
  look_back(flags, sums, out, publish, [](int *flag) { while (!*(volatile int *)flag) {} });
}

__global__ void legacy_atomics(int *flags, int *sums, int *out) {
  auto publish = [](int *flag) { __threadfence(); atomicExch(flag, 1); };
  look_back(flags, sums, out, publish, [](int *flag) { while (!atomicAdd(flag, 0)) {} });
}

__global__ void relaxed_update_after_release(int *flags, int *sums, int *out) {
  auto publish = [](int *flag) { Flag(*flag).store(1, cuda::memory_order_release); Flag(*flag).fetch_add(1, cuda::memory_order_relaxed); };
  look_back(flags, sums, out, publish, [](int *flag) { while (!Flag(*flag).load(cuda::memory_order_acquire)) {} });
}

// expect: data-race unfixed
__global__ void relaxed_load(int *flags, int *sums, int *out) {
  auto publish = [](int *flag) { Flag(*flag).store(1, cuda::memory_order_release); };
  look_back(flags, sums, out, publish, [](int *flag) { while (!Flag(*flag).load(cuda::memory_order_relaxed)) {} });
}

__global__ void relaxed_update(int *flags, int *sums, int *out) {
  auto publish = [](int *flag) { Flag(*flag).store(1, cuda::memory_order_release); };
  look_back(flags, sums, out, publish, [](int *flag) { while (!Flag(*flag).fetch_add(0, cuda::memory_order_relaxed)) {} });
}

__global__ void other_flag(int *flags, int *sums, int *out) {
  auto publish = [](int *flag) { Flag(flag[8]).store(1, cuda::memory_order_release); Flag(*flag).store(1, cuda::memory_order_relaxed); };
  look_back(flags, sums, out, publish, [](int *flag) { while (!Flag(*flag).load(cuda::memory_order_acquire)) {} });
}
