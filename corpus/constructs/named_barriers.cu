// One warp produces and another consumes. Arriving releases what came before it, and nothing after.
// flags: --only bugs --block 64 --grid 1

// expect: clean
__global__ void hand_over(int *out) {
  __shared__ int slots[32];
  int lane = threadIdx.x % 32;
  if (threadIdx.x < 32) {
    slots[lane] = lane;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[lane] = slots[31 - lane];
  }
}

__global__ void one_for_each_warp(int *out) {
  __shared__ int slots[64];
  slots[threadIdx.x] = threadIdx.x;
  asm volatile("bar.sync %0, 32;" ::"r"(1 + threadIdx.x / 32) : "memory");
  out[threadIdx.x] = slots[threadIdx.x ^ 31];
}

// expect: data-race
__global__ void arrives_too_early(int *out) {
  __shared__ int slots[32];
  int lane = threadIdx.x % 32;
  if (threadIdx.x < 32) {
    asm volatile("bar.arrive 1, 64;" ::: "memory");
    slots[lane] = lane;
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[lane] = slots[31 - lane];
  }
}
