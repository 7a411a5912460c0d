// WMMA epilogues: the warp's lanes see each other's parts of a stored matrix only after a barrier.
// flags: --only bugs --block 64 --grid 1
#include <mma.h>
using namespace nvcuda;
using Sum = wmma::fragment<wmma::accumulator, 16, 16, 16, float>;

template <bool AFTER_STORE, bool AFTER_READ> __device__ void spill_tiles(float *out) {
  __shared__ __align__(32) float tiles[2][256];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int k = 0; k < 2; ++k) {
    Sum sum;
    wmma::fill_fragment(sum, lane + k);
    wmma::store_matrix_sync(tiles[warp], sum, 16, wmma::mem_row_major);
    if (AFTER_STORE) __syncwarp();
    for (int j = 0; j < 8; ++j) out[512 * k + 8 * threadIdx.x + j] = tiles[warp][8 * lane + j];
    if (AFTER_READ) __syncwarp();
  }
}

// expect: clean
__global__ void warp_barriers(float *out) { spill_tiles<true, true>(out); }

__global__ void scaled_in_place(float *c) {
  Sum sum;
  float *tile = c + threadIdx.x / 32 * 16;
  for (int k = 0; k < 2; ++k) {
    wmma::load_matrix_sync(sum, tile, 32, wmma::mem_row_major);
    for (int i = 0; i < sum.num_elements; ++i) sum.x[i] *= 2;
    wmma::store_matrix_sync(tile, sum, 32, wmma::mem_row_major);
  }
}

// expect: data-race fixed
__global__ void read_at_once(float *out) { spill_tiles<false, true>(out); }

__global__ void loaded_as_other_operand(const half *in, float *out) {
  __shared__ __align__(32) half tiles[2][256];
  int warp = threadIdx.x / 32;
  wmma::fragment<wmma::accumulator, 16, 16, 16, half> hidden;
  wmma::fill_fragment(hidden, in[threadIdx.x]);
  wmma::store_matrix_sync(tiles[warp], hidden, 16, wmma::mem_row_major);
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b;
  wmma::load_matrix_sync(a, in, 16);
  wmma::load_matrix_sync(b, tiles[warp], 16);
  Sum sum;
  wmma::fill_fragment(sum, 0);
  wmma::mma_sync(sum, a, b, sum);
  wmma::store_matrix_sync(out + 256 * warp, sum, 16, wmma::mem_row_major);
}
