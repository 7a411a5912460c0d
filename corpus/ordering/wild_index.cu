// An index that wraps is out of bounds like any other, and the run goes on past it.
// flags: --only bugs

// expect: data-race, out-of-bounds
__global__ void left_neighbour(const int *in, int *out) {
  __shared__ int row[64];
  row[threadIdx.x] = in[threadIdx.x];
  out[threadIdx.x] = row[threadIdx.x - 1];
}

__global__ void dynamic_row(const float *in, float *out) {
  extern __shared__ float row[];
  row[threadIdx.x - 1] = in[threadIdx.x];
  out[threadIdx.x] = row[threadIdx.x];
}

__global__ void either_row(const int *in, int *out) {
  __shared__ int even[64], odd[64];
  even[threadIdx.x] = in[threadIdx.x];
  odd[threadIdx.x] = -in[threadIdx.x];
  out[threadIdx.x] = (threadIdx.x % 2 ? odd : even)[threadIdx.x - 1];
}

// expect: clean
__global__ void guarded(const int *in, int *out) {
  __shared__ int row[64];
  row[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = threadIdx.x > 0 ? row[threadIdx.x - 1] : 0;
}

// With no launch in sight the index is no finding, but it keeps the kernel from being called tested.
// expect: incomplete
__global__ void never_launched(const int *in, int *out) {
  __shared__ int row[64];
  row[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[blockIdx.x * 64 + threadIdx.x] = row[threadIdx.x - 1];
}

void run(int *a, int *b, float *c, float *d) {
  left_neighbour<<<1, 64>>>(a, b);
  dynamic_row<<<1, 64, 256>>>(c, d);
  either_row<<<1, 64>>>(a, b);
  guarded<<<1, 64>>>(a, b);
}
