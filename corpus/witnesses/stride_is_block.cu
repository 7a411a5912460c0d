// A parameter's name decides nothing.

// expect: input-dependent-race
__global__ void k(float *out, int nthreads) {
  __shared__ float s[1024];
  s[threadIdx.x] = 1;
  __syncthreads();
  for (int i = threadIdx.x; i < 1024; i += nthreads) s[i] += i;
  __syncthreads();
  out[blockIdx.x * 1024 + threadIdx.x] = s[1023 - threadIdx.x];
}
