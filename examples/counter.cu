// Many threads update one counter. No barrier fixes that, so cufix gives advice and no patch.
__global__ void count_positive(const float *in, int *count, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && in[i] > 0) *count += 1;
}

void run(const float *in, int *count, int n) { count_positive<<<(n + 255) / 256, 256>>>(in, count, n); }
