// flags: --strict

// expect: barrier-divergence fixed
__global__ void halve(const int *in, int *out, int n) {
  __shared__ int row[64];
  int t = threadIdx.x;
  if (t >= n) return;
  row[t] = in[t];
  __syncthreads();
  out[t] = row[t / 2];
}

void launch(const int *in, int *out, int n) { halve<<<1, 64>>>(in, out, n); }
