// WMMA and ldmatrix read and write whole tiles, on behalf of a warp.
// flags: --only bugs --block 64 --grid 1
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda;

__device__ void square(const half *tile, float *out) {
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
  wmma::fill_fragment(c, 0.f);
  wmma::load_matrix_sync(a, tile, 16);
  wmma::load_matrix_sync(b, tile, 16);
  wmma::mma_sync(c, a, b, c);
  wmma::store_matrix_sync(out + threadIdx.x / 32 * 256, c, 16, wmma::mem_row_major);
}

__device__ unsigned load_rows(const uint4 *rows) {
  unsigned r[4], address = __cvta_generic_to_shared(rows + threadIdx.x % 32);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(address));
  float c[4] = {};
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%4,%5}, {%0,%1,%2,%3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]));
  return r[0] + (unsigned)c[0];
}

// expect: clean
__global__ void wmma_after_barrier(const half *in, float *out) {
  __shared__ __align__(32) half tile[256];
  for (int i = threadIdx.x; i < 256; i += 64) tile[i] = in[i];
  __syncthreads();
  square(tile, out);
}

__global__ void ldmatrix_after_barrier(const uint4 *in, unsigned *out) {
  __shared__ uint4 rows[64];
  rows[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = load_rows(rows);
}

// expect: data-race fixed
__global__ void wmma_too_early(const half *in, float *out) {
  __shared__ __align__(32) half tile[256];
  for (int i = threadIdx.x; i < 256; i += 64) tile[i] = in[i];
  square(tile, out);
}

__global__ void ldmatrix_too_early(const uint4 *in, unsigned *out) {
  __shared__ uint4 rows[64];
  rows[threadIdx.x] = in[threadIdx.x];
  out[threadIdx.x] = load_rows(rows);
}
