// A decoupled look-back: each block publishes its sum behind a flag, and adds up those of the blocks before it.
#include <cuda/atomic>
using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;

template <class Publish, class Await> __device__ void look_back(int *flags, int *sums, int *out, Publish publish, Await await) {
  __shared__ int before;
  if (threadIdx.x == 0) {
    sums[blockIdx.x] = blockIdx.x + 1;
    publish(flags + blockIdx.x);
    before = 0;
    for (int block = blockIdx.x - 1; block >= 0; --block) {
      await(flags + block);
      before += sums[block];
    }
  }
  __syncthreads();
  out[blockIdx.x * blockDim.x + threadIdx.x] = before;
}
