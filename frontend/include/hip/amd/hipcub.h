// hipCUB as CUB. What a block or a device computes does not depend on the warp size, so that code is CUB's own, with
// each half of a wide wavefront as a warp. What works on one warp is written here, or hidden.
#pragma once
#pragma clang system_header

#include <cub/cub.cuh>

#define HIPCUB_WARP_THREADS __CUFIX_LANES
#define HIPCUB_DEVICE_WARP_THREADS __CUFIX_LANES
#define HIPCUB_HOST_WARP_THREADS __CUFIX_LANES

namespace hipcub {
using namespace __cufix_nvidia::cub;

// These would take a warp for 32 lanes. Without a definition their use does not compile.
template <class, int, auto...> class WarpLoad;
template <class, int, auto...> class WarpStore;
template <class, int, auto...> class WarpExchange;
template <class, int, auto...> class WarpMergeSort;
struct LoadDirectWarpStriped;
struct StoreDirectWarpStriped;
struct ShuffleIndex;
struct ShuffleUp;
struct ShuffleDown;
struct WarpMask;
struct LaneMaskLt;
struct LaneMaskLe;
struct LaneMaskGt;
struct LaneMaskGe;

__device__ inline unsigned LaneId() { return __lane_id(); }
__device__ inline unsigned WarpId() {
  return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) / __CUFIX_LANES;
}

template <class T, int width = __CUFIX_LANES, int = 0> class WarpReduce {
  static_assert(width <= __CUFIX_LANES && (width & (width - 1)) == 0, "cufix models widths that are a power of two");

public:
  struct TempStorage { char unused; };
  __device__ WarpReduce(TempStorage &) {}
  template <class F> __device__ T Reduce(T value, F combine, int count = width) {
    for (int by = 1; by < width; by *= 2) {
      const bool has_partner = __lane_id() % width + by < count;
      const T other = __shfl_down(value, by * has_partner, width);
      if (has_partner) value = combine(value, other);
    }
    return value;
  }
  __device__ T Sum(T value, int count = width) { return Reduce(value, hipcub::Sum(), count); }
};

template <class T, int width = __CUFIX_LANES, int = 0> class WarpScan {
  static_assert(width <= __CUFIX_LANES && (width & (width - 1)) == 0, "cufix models widths that are a power of two");

public:
  struct TempStorage { char unused; };
  __device__ WarpScan(TempStorage &) {}
  __device__ T Broadcast(T value, unsigned from) { return __shfl(value, from, width); }

  template <class F> __device__ void InclusiveScan(T value, T &result, F combine) {
    for (int by = 1; by < width; by *= 2) {
      const T other = __shfl_up(value, by, width);
      if (__lane_id() % width >= by) value = combine(other, value);
    }
    result = value;
  }
  template <class F> __device__ void InclusiveScan(T value, T &result, F combine, T &total) {
    InclusiveScan(value, result, combine);
    total = Broadcast(result, width - 1);
  }
  template <class F> __device__ void ExclusiveScan(T value, T &result, T initial, F combine, T &total) {
    InclusiveScan(value, value, combine, total);
    const T before = __shfl_up(value, 1, width);
    result = __lane_id() % width ? combine(initial, before) : initial;
  }
  template <class F> __device__ void ExclusiveScan(T value, T &result, T initial, F combine) {
    T total;
    ExclusiveScan(value, result, initial, combine, total);
  }
  template <class... Total> __device__ void InclusiveSum(T value, T &result, Total &...total) {
    InclusiveScan(value, result, hipcub::Sum(), total...);
  }
  template <class... Total> __device__ void ExclusiveSum(T value, T &result, Total &...total) {
    ExclusiveScan(value, result, T(), hipcub::Sum(), total...);
  }
};
} // namespace hipcub
