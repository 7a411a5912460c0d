// Each block reverses its own part in shared memory, and writes it to the other end.
#define BLOCK 64

// cufix: requires n % 64 == 0 && n <= 1 << 30
// cufix: ensures forall i in 0..n: out[i] == old(in[n - 1 - i])
__global__ void reverse(const int *in, int *out, int n) {
  __shared__ int staged[BLOCK];
  int t = threadIdx.x;
  staged[BLOCK - 1 - t] = in[blockIdx.x * BLOCK + t];
  __syncthreads();
  out[n - (blockIdx.x + 1) * BLOCK + t] = staged[t];
}

void run(const int *in, int *out, int n) { reverse<<<n / BLOCK, BLOCK>>>(in, out, n); }
