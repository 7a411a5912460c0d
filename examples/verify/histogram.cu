// Each block counts into bins of its own, and then adds them to the global ones.
#define BINS 16

// cufix: requires forall i in 0..n: in[i] < BINS
// cufix: ensures forall b in 0..BINS: counts[b] == old(counts[b]) + sum(i in 0..n: in[i] == b)
__global__ void histogram(const unsigned char *in, int *counts, int n) {
  __shared__ int bins[BINS];
  if (threadIdx.x < BINS) bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&bins[in[i]], 1);
  __syncthreads();
  if (threadIdx.x < BINS) atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}

void run(const unsigned char *in, int *counts) { histogram<<<2, 64>>>(in, counts, 200); }
