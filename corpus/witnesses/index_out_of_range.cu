// Bin numbers are below the number of bins.

// expect: input-dependent-race
__global__ void tally(const int* ids, int* out, int bins, int n) {
  extern __shared__ int rows[];
  int* mine = rows + threadIdx.x * bins;
  for (int b = 0; b < bins; b++) mine[b] = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) mine[ids[i]]++;
  __syncthreads();
  int sum = 0;
  for (int t = 0; t < blockDim.x; t++) sum += rows[t * bins + threadIdx.x];
  out[threadIdx.x] = sum;
}
void go(const int* ids, int* out, int bins, int n) { tally<<<1, bins, bins * bins * sizeof(int)>>>(ids, out, bins, n); }
