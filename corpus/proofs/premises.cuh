static __global__ void in_a_header(int *__restrict__ data) {
  __shared__ int s[128];
  s[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = s[threadIdx.x % 64];
}
