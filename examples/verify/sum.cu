// Each block sums its part as a tree, and adds the result to the total.
#define BLOCK 256

// cufix: ensures *total == old(*total) + sum(i in 0..n: in[i])
__global__ void tree_sum(const float *in, float *total, int n) {
  __shared__ float partial[BLOCK];
  int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
  partial[t] = i < n ? in[i] : 0.0f;
  __syncthreads();
  for (int half = BLOCK / 2; half > 0; half /= 2) {
    if (t < half) partial[t] += partial[t + half];
    __syncthreads();
  }
  if (t == 0) atomicAdd(total, partial[0]);
}

void run(const float *in, float *total) { tree_sum<<<4, BLOCK>>>(in, total, 1000); }
