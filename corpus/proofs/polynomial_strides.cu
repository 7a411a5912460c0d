// Each block has a slice whose length is a product or a sum of sizes.
// flags: --only bugs

// expect: proved
__global__ void square(float *out, int n) {
  for (int i = threadIdx.x; i < n * n; i += blockDim.x) out[blockIdx.x * n * n + i] = threadIdx.x;
}

__global__ void padded(float *out, int n, int p) {
  for (int i = threadIdx.x; i < n * (n + p); i += blockDim.x) out[blockIdx.x * n * (n + p) + i] = threadIdx.x;
}
