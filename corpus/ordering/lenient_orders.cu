// By default these count as ordered, as they are on today's GPUs.
// flags: --only bugs --block 32 --grid 3
#include "look_back.h"

// expect: clean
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
