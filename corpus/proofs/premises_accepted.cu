// --unsafe-fixes takes today's premises on trust, and the finding names them.
// flags: --only redundant --unsafe-fixes
#ifndef OFFSET
#define OFFSET 0
#endif

// expect: redundant-barrier fixed
static __global__ void by_argument(int *__restrict__ out, int shift) {
  __shared__ int s[64];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[(threadIdx.x + shift) % 64];
}

static __global__ void by_default(int *__restrict__ out) {
  __shared__ int s[64];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[(threadIdx.x + OFFSET) % 64];
}

void run(int *out) {
  by_argument<<<1, 64>>>(out, 0);
  by_default<<<1, 64>>>(out);
}
