// Each thread touches only its own slot before the first barrier, so nothing needs that one.
__global__ void smooth(const float *__restrict__ in, float *__restrict__ out) {
  __shared__ float window[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  window[t] = in[i];
  __syncthreads();
  window[t] *= 0.5f;
  __syncthreads();
  out[i] = window[t] + window[(t + 1) % 256];
}

void run(const float *in, float *out, int blocks) { smooth<<<blocks, 256>>>(in, out); }
