// Shuffles and votes span 64 lanes. In the first kernel a wrong value would make all threads store to one place.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

struct Triple { int a, b, c; };

// expect: clean
__global__ void values(int *out) {
  const int lane = __lane_id(), t = threadIdx.x, first = t - lane;
  int sum = 1, agree;
  for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_xor(sum, step);
  bool right = sum == 64 && lane == t % 64;
  right &= __shfl(t, 40) == first + 40 && __shfl(t, 3, 16) == t / 16 * 16 + 3;
  right &= __shfl_up(t, 33) == (lane < 33 ? t : t - 33) && __shfl_down(t, 1, 32) == (lane % 32 == 31 ? t : t + 1);
  right &= __shfl_sync(~0ull, (double)t, 63) == first + 63 && __half2float(__shfl(__float2half(t), 63)) == first + 63;
  right &= __shfl(Triple{0, 0, t}, 63).c == first + 63 && __shfl(out + t, 63) == out + first + 63;
  right &= __ballot(lane >= 32) == 0xffffffff00000000 && __any(lane == 63) && !__all(lane < 63);
  right &= __match_any(lane / 32) == 0xffffffffull << lane / 32 * 32 && __match_all(first, &agree) == ~0ull;
  right &= __reduce_add_sync(~0ull, lane) == 63 * 32;
  right &= __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)) == lane;
  if (lane >= 40) right &= __builtin_amdgcn_readfirstlane(t) == first + 40 && __activemask() == ~0ull << 40;
  out[right ? t : 0] = t;
}

// Without a mask, a lane that is not there gives zero.
__global__ void half_a_wavefront(const int *in, int *out) {
  int sum = in[threadIdx.x];
  for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_down(sum, step);
  if (threadIdx.x == 0) *out = sum;
}

// expect: warp-mask unfixed
__global__ void narrow_mask(const int *in, int *out) {
  out[threadIdx.x] = __shfl_xor_sync(0xffffffffull, in[threadIdx.x], 1);
}

__global__ void absent_source(const int *in, int *out) {
  if (threadIdx.x < 40) out[threadIdx.x] = __shfl_down_sync((1ull << 40) - 1, in[threadIdx.x], 1);
}

void run(int *in, int *out) {
  values<<<1, 128>>>(out);
  half_a_wavefront<<<1, 32>>>(in, out);
  narrow_mask<<<1, 64>>>(in, out);
  absent_source<<<1, 64>>>(in, out);
}
