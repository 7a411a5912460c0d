// A jump that only some threads take becomes a guard.

// expect: barrier-divergence fixed
__global__ void skips(const int *in, int *out) {
  __shared__ int row[64];
  int t = threadIdx.x;
  row[t] = 0;
  for (int round = 0; round < 4; ++round) {
    __syncthreads();
    if (t % 4 == round) continue;
    row[t] = in[round * 64 + t];
    __syncthreads();
    out[round * 64 + t] = row[63 - t];
  }
}

// expect: data-race fixed
__global__ void leaves(const int *in, int *out, int n) {
  __shared__ int row[64];
  int t = threadIdx.x;
  if (t >= n) return;
  row[t] = in[t];
  out[t] = row[t / 2];
}

void launch(const int *in, int *out, int n) {
  skips<<<1, 64>>>(in, out);
  leaves<<<1, 64>>>(in, out, n);
}
