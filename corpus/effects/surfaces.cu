// Surfaces are memory.
// expect: tested
__global__ void mirror(cudaSurfaceObject_t s, float *out) {
  int t = threadIdx.x;
  surf2Dwrite((float)t, s, t * 4, 0);
  __syncthreads();
  out[t] = surf2Dread<float>(s, (63 - t) * 4, 0);
}
// expect: data-race unfixed
__global__ void racy(cudaSurfaceObject_t s) { surf2Dwrite((float)threadIdx.x, s, 0, 0); }
void run(cudaSurfaceObject_t s, float *out) { mirror<<<1, 64>>>(s, out); racy<<<1, 64>>>(s); }
