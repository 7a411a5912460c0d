// An access is out of bounds only where the size is known and the host code can make the launch.
// flags: --only bugs

// expect: clean
__global__ void guarded(int *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = i;
}

__global__ void never_launched(int *out) {
  __shared__ int slots[32];
  slots[threadIdx.x] = blockIdx.x;
  out[blockIdx.x * blockDim.x + threadIdx.x] = slots[threadIdx.x];
}

// expect: out-of-bounds
__global__ void unguarded(int *out) { out[blockIdx.x * blockDim.x + threadIdx.x] = 1; }

__global__ void small_array(int *out) {
  __shared__ int slots[32];
  slots[threadIdx.x] = 1;
}

__global__ void bytes_for_elements(int *out) {
  extern __shared__ int dynamic[];
  dynamic[threadIdx.x] = 1;
}

int main() {
  int *data;
  cudaMalloc(&data, 100 * sizeof(int));
  guarded<<<2, 64>>>(data, 100);
  unguarded<<<2, 64>>>(data);
  small_array<<<1, 64>>>(data);
  bytes_for_elements<<<1, 64, 64>>>(data);
}
