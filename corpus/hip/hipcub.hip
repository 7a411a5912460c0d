// hipCUB's block code is CUB's, and its warp code spans a wavefront.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_runtime.h>
#include <hipcub/hipcub.hpp>
#include <hipcub/util_type.hpp>
#include <thrust/execution_policy.h>

namespace cub = hipcub;
using Reduce = cub::BlockReduce<int, 256>;

// A wrong value would make all threads store to one place.
// expect: clean
__global__ void sums(int *out) {
  __shared__ Reduce::TempStorage of_block;
  __shared__ cub::WarpReduce<int>::TempStorage of_warps[4];
  __shared__ cub::WarpScan<int>::TempStorage of_scans[4];
  const int t = threadIdx.x;
  int before = sizeof(thrust::hip::par);
  cub::WarpScan<int>(of_scans[t / 64]).ExclusiveSum(1, before);
  bool right = before == t % 64;
  right &= Reduce(of_block).Sum(1) == 256 || t != 0;
  right &= cub::WarpReduce<int>(of_warps[t / 64]).Sum(1) == 64 || t % 64 != 0;
  out[right ? t : 1] = t;
}

// expect: data-race fixed
__global__ void storage_used_twice(const int *in, int *out) {
  __shared__ Reduce::TempStorage storage;
  int sum = Reduce(storage).Sum(in[threadIdx.x]);
  int most = Reduce(storage).Reduce(in[threadIdx.x], cub::Max());
  if (threadIdx.x == 0) *out = sum + most;
}

void run(int *in, int *out) {
  sums<<<1, 256>>>(out);
  storage_used_twice<<<1, 256>>>(in, out);
}
