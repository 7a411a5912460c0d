// A barrier that only some launches can do without stays, and the note says which, or what `requires` would settle it.
// flags: --only redundant

// expect: redundant-barrier unfixed
static __global__ void by_block(int *out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x % 64];
}

template <int Shift> static __global__ void by_argument(int *out) {
  __shared__ int s[64];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[(threadIdx.x + Shift) % 64];
}

static __global__ void by_value(int *out, int shift) {
  __shared__ int s[64];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[(threadIdx.x + shift) % 64];
}

void run(int *out) {
  by_block<<<1, 64>>>(out);
  by_block<<<1, 128>>>(out);
  by_argument<0><<<1, 64>>>(out);
  by_argument<1><<<1, 64>>>(out);
  by_value<<<1, 64>>>(out, 0);
}
