// flags: --strict --only bugs

__device__ int lock;

// The first thread takes no fence, which shows only when the other has the lock first.
// expect: data-race unfixed
__global__ void no_fence_after_taking(volatile int *data) {
  if (threadIdx.x == 0) {
    while (atomicCAS(&lock, 0, 1) != 0) {}
    *data = 1;
    __threadfence();
    atomicExch(&lock, 0);
  } else if (threadIdx.x == 32) {
    while (atomicCAS(&lock, 0, 1) != 0) {}
    __threadfence();
    *data = 2;
    __threadfence();
    atomicExch(&lock, 0);
  }
}

struct Pair {
  short first, second;
};

// What an uninitialised variable holds may differ between threads.
__global__ void stores_junk(Pair *out) {
  Pair junk;
  *out = junk;
}

// The host may overwrite a `__constant__` table.
__constant__ int slots[4] = {0, 1, 2, 3};
__global__ void trusts_a_table(int *out) { out[slots[threadIdx.x]] = threadIdx.x; }

void launch(int *data, Pair *pair) {
  no_fence_after_taking<<<1, 64>>>(data);
  stores_junk<<<1, 2>>>(pair);
  trusts_a_table<<<1, 4>>>(data);
}
