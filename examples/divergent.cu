// The threads past the end of the data skip the barrier that the others wait at.
__global__ void differences(const float *in, float *out, int n) {
  __shared__ float window[128];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  if (i < n) {
    window[t] = in[i];
    __syncthreads();
    out[i] = t > 0 ? window[t] - window[t - 1] : 0;
  }
}

void run(const float *in, float *out, int n) { differences<<<(n + 127) / 128, 128>>>(in, out, n); }
