// Indices that pass through a private array, a table in shared memory, or an atomic counter.
// flags: --only bugs --block 64 --grid 1

// expect: proved
__global__ void local(int *out) {
  int at[4];
  for (int i = 0; i < 4; i++) at[i] = threadIdx.x * 4 + i;
  for (int i = 0; i < 4; i++) out[at[i]] = threadIdx.x;
}

__global__ void local_pick(int *out, const int *in) {
  int at[3] = {0, 1, 3};
  out[threadIdx.x * 4 + at[in[threadIdx.x] & 1]] = threadIdx.x;
}

__global__ void table(int *out) {
  __shared__ int to[64];
  to[threadIdx.x] = 63 - threadIdx.x;
  __syncthreads();
  out[to[(threadIdx.x + 1) % 64]] = threadIdx.x;
}

__global__ void table_strided(int *out) {
  __shared__ int to[256];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) to[i] = 3 * i;
  __syncthreads();
  for (int j = 0; j < 4; j++) out[to[4 * threadIdx.x + j]] = threadIdx.x;
}

__global__ void ticket(unsigned *next, int *out) { out[atomicAdd(next, 1)] = threadIdx.x; }

// The store needs its element to be zero and the element of column `k` not to be, so it is never in that column.
__global__ void closure(int *cells, int k) {
  if (cells[threadIdx.x] == 0 && cells[k] != 0) cells[threadIdx.x] = threadIdx.x;
}

// expect: data-race
__global__ void local_racy(int *out) {
  int at[4];
  for (int i = 0; i < 4; i++) at[i] = threadIdx.x * 3 + i;
  for (int i = 0; i < 4; i++) out[at[i]] = threadIdx.x;
}

// expect: data-race
__global__ void table_racy(int *out) {
  __shared__ int to[64];
  to[threadIdx.x] = threadIdx.x / 2;
  __syncthreads();
  out[to[(threadIdx.x + 1) % 64]] = threadIdx.x;
}

// expect: tested
// Half of the table is never written, and may hold anything.
__global__ void table_half_filled(int *out, const int *in) {
  __shared__ int to[64];
  if (threadIdx.x < 32) to[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (in[threadIdx.x] == 77777 * in[0] + 1) out[to[threadIdx.x]] = 1;
}

// expect: data-race
__global__ void ticket_returned(unsigned *next, int *out) {
  unsigned at = atomicAdd(next, 1);
  atomicSub(next, 1);
  out[at / 2] = threadIdx.x;
}
