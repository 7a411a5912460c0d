// A thread's place in its warp. No barrier is removed from a kernel that runs code of this file.
#pragma clang system_header

template <class = void> __device__ inline unsigned __lane_id() {
  return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % warpSize;
}
