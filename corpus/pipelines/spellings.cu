// With no helper of the file's own, a repair takes the library that the kernel uses, or else inline PTX.
// flags: --arch sm_90a
#include <cuda/barrier>
#include <cuda/ptx>

namespace ptx = cuda::ptx;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

// expect: data-race fixed
__global__ void with_a_token(const float *in, float *out) {
  __shared__ alignas(128) float staged[128];
  __shared__ Barrier landed;
  int t = threadIdx.x;
  if (t == 0) init(&landed, 128);
  __syncthreads();
  Barrier::arrival_token token;
  if (t == 0) {
    cuda::device::memcpy_async_tx(staged, in, cuda::aligned_size_t<16>(sizeof staged), landed);
    token = cuda::device::barrier_arrive_tx(landed, 1, sizeof staged);
  } else {
    token = landed.arrive();
  }
  out[t] = staged[127 - t];
}

__global__ void with_cuda_ptx(const float *in, float *out) {
  __shared__ alignas(128) float staged[128];
  int t = threadIdx.x;
  staged[127 - t] = in[t];
  __syncthreads();
  if (t == 0) {
    ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, out, staged, uint32_t(sizeof staged));
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());
  }
}

__global__ void with_inline_ptx(const float *in, float *out) {
  __shared__ alignas(128) float staged[128];
  __shared__ uint64_t landed;
  unsigned t = threadIdx.x, to = __cvta_generic_to_shared(staged), barrier = __cvta_generic_to_shared(&landed);
  if (t == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier));
  __syncthreads();
  for (int row = 0; row < 3; row++) {
    if (t == 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 512;" ::"r"(barrier));
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 512, [%2];"
                   ::"r"(to), "l"(in + 128 * row), "r"(barrier) : "memory");
    }
    out[128 * row + t] = staged[127 - t];
    __syncthreads();
  }
}

void run(const float *in, float *out) {
  with_a_token<<<1, 128>>>(in, out);
  with_cuda_ptx<<<1, 128>>>(in, out);
  with_inline_ptx<<<1, 128>>>(in, out);
}
