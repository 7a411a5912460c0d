// The launches in sight have one thread and need no barrier. Those that another file can make do.

// expect: redundant-barrier unfixed
__global__ void handed_out(int *out) {
  __shared__ int slots[1024];
  slots[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = slots[blockDim.x - 1 - threadIdx.x];
}

__global__ void behind_launcher(int *out) {
  __shared__ int slots[1024];
  slots[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = slots[blockDim.x - 1 - threadIdx.x];
}

void measure(const void *kernel);
void launch(int *out, int threads) { behind_launcher<<<1, threads>>>(out); }

int main() {
  int *out;
  cudaMalloc(&out, 4096);
  handed_out<<<1, 1>>>(out);
  launch(out, 1);
  measure((const void *)handed_out);
}
