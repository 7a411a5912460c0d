// Barriers that order nothing, and barriers that only seem not to.
// flags: --only redundant

// expect: redundant-barrier fixed
__global__ void only_statement(int *out, int n) {
  if (n > 0) __syncthreads();
  out[threadIdx.x] = n;
}

// The barrier in the loop saves more than the one ahead of it, and only one can go.
static __global__ void dearer_one(int *out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  for (int i = 0; i < 4; ++i) {
    __syncthreads();  // goes with its comment
    out[i * 64 + threadIdx.x] = tile[(threadIdx.x + i) % 64];
  }
}

// expect: redundant-barrier unfixed
__global__ void may_overlap(const int *in, int *out) {
  int value = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = value;
}

// expect: clean
__global__ void marked(int *out) {
  __syncthreads();  // cufix: keep
  out[threadIdx.x] = 1;
}

__global__ void orders_atomics(int *out) {
  atomicAdd(out, 1);
  __syncthreads();
  if (threadIdx.x == 0) atomicMax(out, 100);
}

// Thread 0 signals for the whole block.
__global__ void releases(int *data, int *done) {
  data[blockIdx.x * 64 + threadIdx.x] = 1;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(done, 1);
}

// Two threads meet once the product wraps around.
__global__ void wraps(int *__restrict__ out, unsigned step) {
  __shared__ int tile[64];
  tile[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x * step < threadIdx.x && step > 0 ? 0 : threadIdx.x];
}

// expect: redundant-barrier unfixed
template <bool Mirror> __global__ void one_instance_needs_it(int *out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[Mirror ? 63 - threadIdx.x : threadIdx.x];
}

// expect: clean
__global__ void after_return(int *out) {
  __shared__ int tile[64];
  if (threadIdx.x >= 48) return;
  tile[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[47 - threadIdx.x];
}

void launch(int *in, int *out, int n) {
  only_statement<<<1, 64>>>(out, n);
  dearer_one<<<1, 64>>>(out);
  may_overlap<<<1, 64>>>(in, out);
  marked<<<1, 64>>>(out);
  orders_atomics<<<1, 64>>>(out);
  releases<<<4, 64>>>(in, out);
  wraps<<<1, 64>>>(out, n);
  one_instance_needs_it<false><<<1, 64>>>(out);
  one_instance_needs_it<true><<<1, 64>>>(out);
  after_return<<<1, 64>>>(out);
}
