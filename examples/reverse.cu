// Reverses 64 numbers. Each thread reads a slot that another may not have filled yet.
__global__ void reverse(int *data) {
  __shared__ int staged[64];
  int t = threadIdx.x;
  staged[t] = data[t];
  data[t] = staged[63 - t];
}

void run(int *data) { reverse<<<1, 64>>>(data); }
