// expect keeps_to_it: proved-for-every-size
__global__ void keeps_to_it(int *data, int iterations, int n) {
  // cufix: protocol tile: (write sync read sync)*
  __shared__ int tile[32];
  if (n == 0) return;
  for (int iteration = 0; iteration < iterations; ++iteration) {
    if (threadIdx.x < n) tile[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    for (int k = 0; k < n && k < 32; ++k) data[threadIdx.x] += tile[k];
    __syncthreads();
  }
}

// Each thread keeps to its own element, so none of these races.
// expect second_iteration: contract
// cufix: protocol tile: (write sync read sync?) | sync
__global__ void second_iteration(int *data, int iterations) {
  __shared__ int tile[32];
  for (int iteration = 0; iteration < iterations; ++iteration) {
    tile[threadIdx.x] = iteration;
    __syncthreads();
    data[threadIdx.x] += tile[threadIdx.x];
  }
}

// expect reads_first: contract
// cufix: protocol tile: write sync read
__global__ void reads_first(int *data) {
  __shared__ int tile[32];
  __syncthreads();
  data[threadIdx.x] = tile[threadIdx.x];
}

// expect rare_path: unknown
// cufix: protocol tile: write sync read
__global__ void rare_path(int *data, int n) {
  __shared__ int tile[32];
  tile[threadIdx.x] = data[threadIdx.x];
  if (n != 77777) __syncthreads();
  data[threadIdx.x] = tile[threadIdx.x];
}

void run(int *data, int m, int n) {
  keeps_to_it<<<1, 32>>>(data, m, n);
  second_iteration<<<1, 32>>>(data, m);
  reads_first<<<1, 32>>>(data);
  rare_path<<<1, 32>>>(data, n);
}
