// A statement that stands at the margin does not set the indentation of the barrier after it.

// expect: data-race fixed
__global__ void mirror(int *out) {
  __shared__ int tile[64];
tile[threadIdx.x] = out[threadIdx.x];
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

void launch(int *out) { mirror<<<1, 64>>>(out); }
