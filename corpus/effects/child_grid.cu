// A child grid reads what the block wrote.
__device__ int table[128];
// expect: clean
__global__ void doubler() { table[threadIdx.x] *= 2; }
__global__ void filler() {
  table[threadIdx.x] = 3 * threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) doubler<<<1, 128>>>();
}
__global__ void doubler2(int *cells) { cells[threadIdx.x] *= 2; }
__global__ void filler2(int *__restrict__ cells) {
  cells[threadIdx.x] = 3 * threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) doubler2<<<1, 128>>>(cells);
}
// expect: data-race fixed
__global__ void forgot(int *cells) {
  cells[threadIdx.x] = 3 * threadIdx.x;
  if (threadIdx.x == 0) doubler2<<<1, 128>>>(cells);
}
void run(int *a) { filler<<<1, 128>>>(); filler2<<<1, 128>>>(a); forgot<<<1, 128>>>(a); }
