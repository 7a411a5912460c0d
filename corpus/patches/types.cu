// A step must not change a type on which the result depends.
// flags: --only bugs

__device__ int pick(const int &) { return 1; }
__device__ int pick(int &value) { return value = 2; }

// expect: data-race unfixed
__global__ void const_overload(const int *in, int *out) {
  __shared__ int s[64];
  int t = threadIdx.x;
  if (t < 40) {
    const int v = in[t];
    s[t] = v;
    out[t] = s[39 - t] * (v == 123456 ? pick(v) : 1);
  }
}

// expect: barrier-divergence fixed
__global__ void negative_start(int *out) {
  short start = threadIdx.x * 1024;
  for (int i = start; i < 0; i += 32768) {
    __syncthreads();
    out[threadIdx.x] = i;
  }
}

void launch(const int *in, int *out) {
  const_overload<<<1, 64>>>(in, out);
  negative_start<<<1, 64>>>(out);
}
