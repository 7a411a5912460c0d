// flags: --only redundant

__constant__ int changeable_offsets[2] = {0, 1};

// The host can overwrite the table, so its initial zero proves nothing.
// expect: redundant-barrier unfixed
__global__ void shifts(int *out) {
  __shared__ int tile[128];
  tile[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x + changeable_offsets[0]];
}

void launch(int *out) { shifts<<<1, 64>>>(out); }
