// Both guards are cut, and the `else` arm stays whole.

// expect: data-race fixed
__global__ void mirror(const int *in, int *out, int n) {
  __shared__ int tile[64];
  int t = threadIdx.x;
  tile[t] = 0;
  __syncthreads();
  if (t < n) {
    int value = in[t];
    if (value > 2) {
      tile[t] = value;  // publish
      out[t] = tile[63 - t];
    }
  } else {
    out[t] = -1;
  }
}

void launch(const int *in, int *out, int n) { mirror<<<1, 64>>>(in, out, n); }
