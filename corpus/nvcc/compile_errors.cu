// A compile error stays inside the kernel or the host statement that it is in.
// flags: --only bugs

// expect: incomplete
__global__ void broken(int *out) { out[threadIdx.x] = undeclared(threadIdx.x); }

__device__ int broken_helper(int t) { return t.member; }

// expect: incomplete
__global__ void calls_broken(int *out) { out[threadIdx.x] = broken_helper(threadIdx.x); }

// expect: incomplete
__global__ void broken_parameter(Unknown *out) { out[threadIdx.x] = 1; }

// expect: data-race fixed
__global__ void mirror(int *data) {
  __shared__ int staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  data[threadIdx.x] = staged[63 - threadIdx.x];
}

void run(int *data) {
  int wrong = "text";
  mirror<<<1, 64>>>(data);
}
