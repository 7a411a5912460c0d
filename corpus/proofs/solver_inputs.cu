// What only the solver finds, and what it must not.

// No search tries this argument, and it is none of the kernel's constants.
// expect: data-race fixed
__global__ void magic_argument(int *out, int key) {
  __shared__ int tile[64];
  tile[threadIdx.x] = key;
  out[threadIdx.x] = tile[key * 7 + 3 == 86418 ? 63 - threadIdx.x : threadIdx.x];
}

// With no launch in sight, an axis that the kernel never reads is one wide.
// expect: proved
__global__ void one_axis(int *out) { out[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

void launch(int *out, int key) { magic_argument<<<1, 64>>>(out, key); }
