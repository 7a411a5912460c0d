// A helper stores at the thread's own slot, and again at a slot that the caller's counts keep clear of those.
// The solver finds counts that collide too, and they are no better than the search's.
// flags: --only bugs

__device__ void put(int *slots, int at, int value) { slots[at] = value; }

// expect: input-dependent-race
__global__ void split(const int *counts, int *out) {
  __shared__ int slots[64];
  int t = threadIdx.x;
  if (t < 8) put(slots, t, t);
  if (t < 8) put(slots, 8 + t - ((counts[t] - t) & 7) * (t < 4), t + 100);
  __syncthreads();
  out[t] = t < 8 ? slots[t] : 0;
}

void launch(const int *counts, int *out) { split<<<1, 64>>>(counts, out); }
