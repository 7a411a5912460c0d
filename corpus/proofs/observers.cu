// A barrier ahead of a clock read or a flag goes only if no other thread can have worked since the barrier before it.
// flags: --only redundant

// expect: redundant-barrier fixed
static __global__ void only_the_reader_works(int *__restrict__ out, long long *__restrict__ end) {
  __shared__ int s[64];
  s[threadIdx.x] = out[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) out[0] = s[63];
  __syncthreads();
  if (threadIdx.x == 0) *end = clock64();
}

// expect: clean
static __global__ void others_compute(float *__restrict__ out, long long *__restrict__ end) {
  float x = threadIdx.x;
  x = x * x + 1;
  __syncthreads();
  if (threadIdx.x == 0) *end = clock64();
  out[threadIdx.x] = x;
}

static __global__ void others_count(long long *__restrict__ end) {
  for (int i = 0; i < threadIdx.x; ++i) {}
  __syncthreads();
  if (threadIdx.x == 0) *end = clock64();
}

// The second barrier puts the other threads' fences ahead of the flag.
static __global__ void others_fence(int *__restrict__ out, volatile int *__restrict__ done) {
  __shared__ int s[64];
  s[threadIdx.x] = out[threadIdx.x] = 1;
  __syncthreads();
  if (s[63 - threadIdx.x]) __threadfence_system();
  __syncthreads();
  if (threadIdx.x == 0) *done = 1;
}

void run(int *out, float *x, long long *end, int *done) {
  only_the_reader_works<<<1, 64>>>(out, end);
  others_compute<<<1, 64>>>(x, end);
  others_count<<<1, 64>>>(end);
  others_fence<<<1, 64>>>(out, done);
}
