// Lanes of one warp contend for a lock, so the simulator has to let the holder go on.
// flags: --only bugs --block 32 --grid 2
__device__ int lock;

// expect: clean
__global__ void fenced(int *total) {
  while (atomicCAS(&lock, 0, 1) != 0) {}
  __threadfence();
  *total += threadIdx.x;
  __threadfence();
  atomicExch(&lock, 0);
}

__device__ unsigned next_ticket;
__device__ volatile unsigned serving;

__global__ void tickets(int *total) {
  unsigned ticket = atomicAdd(&next_ticket, 1);
  while (serving != ticket) __nanosleep(20);
  __threadfence();
  *total += threadIdx.x;
  __threadfence();
  serving = ticket + 1;
}

// expect: data-race unfixed
__global__ void released_too_early(int *total) {
  while (atomicCAS(&lock, 0, 1) != 0) {}
  __threadfence();
  atomicExch(&lock, 0);
  *total += threadIdx.x + 1;
}

// expect: incomplete
__global__ void never_ends(int *out) {
  for (;;) out[32 * blockIdx.x + threadIdx.x] += 1;
}
