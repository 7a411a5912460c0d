// Each block has a slice whose length is a product or a sum of sizes.
// flags: --only bugs

// expect: proved
__global__ void square(float *out, int n) {
  for (int i = threadIdx.x; i < n * n; i += blockDim.x) out[blockIdx.x * n * n + i] = threadIdx.x;
}

__global__ void padded(float *out, int n, int p) {
  for (int i = threadIdx.x; i < n * (n + p); i += blockDim.x) out[blockIdx.x * n * (n + p) + i] = threadIdx.x;
}

// Only the block's width says that `n` is positive, and so that the unsigned index does not wrap around.
__global__ void pairs(float2 *out, int n) { out[(blockIdx.x * n + threadIdx.x * 2) >> 1].x = threadIdx.x; }

void run(float2 *out, int rows, int n) { pairs<<<rows, n / 2>>>(out, n); }
