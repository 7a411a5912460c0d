// cufix: requires n <= 100000
__global__ void plain(const int *in, int *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * 2;
}

// Its parameters come in another order, and each thread takes two elements.
__global__ void in_pairs(int n, int *out, const int *in) {
  int i = 2 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i < n) out[i] = in[i] << 1;
  if (i + 1 < n) out[i + 1] = in[i + 1] + in[i + 1];
}

__global__ void stops_short(const int *from, int *to, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i + 1 < count) to[i] = from[i] * 2;
}

__global__ void adds_far_out(const int *in, int *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n || i == 77777) out[i] = in[i] * 2;
}

void run(const int *in, int *out, int n) {
  plain<<<(n + 31) / 32, 32>>>(in, out, n);
  in_pairs<<<(n + 15) / 16, 8>>>(n, out, in);
  stops_short<<<(n + 31) / 32, 32>>>(in, out, n);
  adds_far_out<<<(n + 31) / 32, 32>>>(in, out, n);
}
