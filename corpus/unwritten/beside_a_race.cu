// flags: --only bugs
// One read races with the writes of one half of the tile, and nothing writes the other half. The barrier is still due.
// expect: data-race fixed, uninitialised-read unfixed
__global__ void half_filled(const float *in, float *out) {
  __shared__ float tile[128];
  tile[threadIdx.x] = in[threadIdx.x];
  float sum = 0;
  for (int k = 0; k < 128; k++) sum += tile[k];
  out[threadIdx.x] = sum;
}
// The edge's threads miss the barrier, and leave their weights unwritten.
// expect: barrier-divergence fixed, uninitialised-read unfixed
__global__ void guarded(const float *in, float *out, int n) {
  __shared__ float weights[64];
  int i = blockIdx.x * 64 + threadIdx.x;
  if (i < n) {
    weights[threadIdx.x] = in[i];
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 64; k++) sum += weights[k];
    out[i] = sum;
  }
}
// Each byte is written, only too late.
// expect: data-race
__global__ void written_late(const float *in, float *out) {
  __shared__ float tile[64];
  if (threadIdx.x >= 32) out[threadIdx.x] = tile[threadIdx.x - 32];
  else tile[threadIdx.x] = in[threadIdx.x];
}
void run(float *a, float *b, int n) {
  half_filled<<<1, 64>>>(a, b);
  guarded<<<(n + 63) / 64, 64>>>(a, b, n);
  written_late<<<1, 64>>>(a, b);
}
