// The tile is mended although the total cannot be.

// expect: data-race
__global__ void total(const int *in, int *out, int *sum) {
  __shared__ int tile[64];
  int t = threadIdx.x;
  tile[t] = in[t];
  out[t] = tile[63 - t];
  *sum += in[t];
}

void launch(const int *in, int *out, int *sum) { total<<<1, 64>>>(in, out, sum); }
