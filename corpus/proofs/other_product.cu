// The inactive definition is a product and the active one is not, so another build indexes otherwise.
// flags: --only redundant

#ifdef FOLDED
#define SLOT(t, by) ((t) * (by))
#else
#define SLOT(t, by) ((t) + (by))
#endif

// expect: redundant-barrier unfixed
__global__ void maybe_own_slot(int *out) {
  __shared__ int tile[128];
  tile[SLOT(threadIdx.x, 2)] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x + 2];
}

void launch(int *out) { maybe_own_slot<<<1, 64>>>(out); }
