// A function with no definition may do anything, whatever its name.
extern "C" __device__ float cuda_sum64(const float *values);
extern "C" __device__ void __nv_mine(float *values);
extern __device__ void bump();
extern __device__ void meet();

// expect: incomplete
__global__ void hands_over_an_array(const float *in) {
  __shared__ float s[64];
  s[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) s[0] = cuda_sum64(s);
}

__global__ void looks_like_libdevice(float *data) { __nv_mine(data); }

// The call may be the barrier.
__global__ void may_be_ordered(float *data) {
  __shared__ float s[64];
  s[threadIdx.x] = data[threadIdx.x];
  meet();
  data[threadIdx.x] = s[63 - threadIdx.x];
}

// expect: tested
__global__ void hands_over_nothing(float *data) {
  data[threadIdx.x] = 1;
  __syncthreads();
  bump();
}

void run(float *a) {
  hands_over_an_array<<<1, 64>>>(a);
  looks_like_libdevice<<<1, 64>>>(a);
  may_be_ordered<<<1, 64>>>(a);
  hands_over_nothing<<<1, 64>>>(a);
}
