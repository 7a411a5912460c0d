// cufix compiles the arms that this build leaves out, and removes a barrier that is idle in every combination.
// flags: --only redundant
#ifdef WIDE
#define STEP 2
#else
#define STEP 1
#endif

#if defined(PADDED) && \
    PADDED > 0
#define PAD 1
#elif defined(VERY_PADDED)
#define PAD 3
#else
#define PAD 0
#endif

#ifdef _WIN32
#include <windows.h>
#undef min
#endif

// expect: redundant-barrier fixed
static __global__ void in_every_arm(int *__restrict__ out) {
  __shared__ int s[256];
  s[threadIdx.x * STEP + PAD] = 1;
  __syncthreads();
  out[threadIdx.x] = min(s[threadIdx.x * STEP + PAD], 5);
}

// expect: redundant-barrier unfixed
static __global__ void needed_when_both_change(int *__restrict__ out) {
  __shared__ int s[256];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x + (STEP - 1) * PAD];
}

static __global__ void needed_in_a_nested_arm(int *__restrict__ out) {
  __shared__ int s[256];
  s[threadIdx.x] = 1;
  __syncthreads();
#ifdef CHECKED
#ifdef MIRRORED
  out[threadIdx.x] = s[63 - threadIdx.x];
#endif
#endif
}

static __global__ void arm_does_not_compile(int *__restrict__ out) {
  __shared__ int s[256];
  s[threadIdx.x] = 1;
  __syncthreads();
#ifdef TRACED
  trace(s);
#endif
}

void run(int *out) {
  in_every_arm<<<1, 64>>>(out);
  needed_when_both_change<<<1, 64>>>(out);
  needed_in_a_nested_arm<<<1, 64>>>(out);
  arm_does_not_compile<<<1, 64>>>(out);
}
