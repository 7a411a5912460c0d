// Each barrier is idle for this build's block, and another build launches a larger one.
// flags: --only redundant
#ifndef THREADS
#define THREADS 64
#endif

// expect: redundant-barrier unfixed
static __global__ void by_default(int *__restrict__ out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x % 64];
}

static __global__ void by_inactive_launch(int *__restrict__ out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x % 64];
}

static void launch(int *out, int threads) { by_default<<<1, threads>>>(out); }

void run(int *out) { launch(out, THREADS); }

void run_small(int *out) { by_inactive_launch<<<1, 64>>>(out); }

void run_large(int *out) {
#ifdef LARGE
  by_inactive_launch<<<1, 128>>>(out);
#endif
}
