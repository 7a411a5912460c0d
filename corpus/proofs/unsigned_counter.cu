// An unsigned counter that meets its limit long before it could wrap around. Each thread keeps to its own column.
// flags: --only redundant

// expect: redundant-barrier fixed
static __global__ void columns(float *__restrict__ out) {
  __shared__ float tile[16 * 33];
  float *column = tile + threadIdx.z * 8 * 33 + threadIdx.y * 8 + threadIdx.x;
  column[0] = 0;
  column[33] = 1;
  column[66] = 2;
  column[99] = 3;
  column[132] = 4;
  column[165] = 5;
  column[198] = 6;
  column[231] = 7;
  __syncthreads();
  float sum = 0;
  for (unsigned i = 0; i < 8; i++) sum += column[i * 33];
  out[threadIdx.z * 32 + threadIdx.y * 8 + threadIdx.x] = sum;
}

void run(float *out) { columns<<<1, dim3(8, 4, 2)>>>(out); }
