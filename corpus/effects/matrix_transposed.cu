// A kernel whose assertion fails for every input is incomplete.
#include <assert.h>
// Element e of the 8x8 b16 matrix holds e. With .trans, lane t's low half is row 2*(t%4), column t/4.
__device__ unsigned load_transposed() {
  __shared__ __align__(16) unsigned m[32];
  unsigned t = threadIdx.x;
  m[t] = 2 * t + (2 * t + 1) * 65536;
  __syncwarp();
  unsigned r, at = (unsigned)__cvta_generic_to_shared(&m[(t % 8) * 4]);
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];" : "=r"(r) : "r"(at));
  return r % 65536;
}
// expect: incomplete
__global__ void wrong_claim() { unsigned v = load_transposed(); assert(v == 2 * threadIdx.x); }
// expect: clean
__global__ void right_claim() { unsigned v = load_transposed(); assert(v == threadIdx.x % 4 * 16 + threadIdx.x / 4); }
void run() { wrong_claim<<<1, 32>>>(); right_claim<<<1, 32>>>(); }
