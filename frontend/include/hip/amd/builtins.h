// The built-ins of AMD's GPUs that have a plain meaning. Any other does not compile, which leaves its kernel incomplete.
#pragma clang system_header

__device__ inline void __builtin_amdgcn_s_barrier() { __syncthreads(); }
__device__ inline void __builtin_amdgcn_wave_barrier() { __cufix_wavefront_barrier(); }

// The scopes are "", "agent", "workgroup", "wavefront" and "singlethread", and may end in "one-as".
template <char first, char second> __device__ void __cufix_fence() {
  if constexpr (first == 'w' && second == 'o') __threadfence_block();
  else if constexpr (first != 'w' && first != 's') __threadfence();
}
#define __builtin_amdgcn_fence(order, scope, ...) __cufix_fence<(scope " ")[0], (scope " ")[1]>()

// These only tell the scheduler or the compiler when to go on.
__device__ inline void __builtin_amdgcn_s_waitcnt(int) {}
__device__ inline void __builtin_amdgcn_s_sleep(int) {}
__device__ inline void __builtin_amdgcn_s_setprio(short) {}
__device__ inline void __builtin_amdgcn_sched_barrier(int) {}
__device__ inline void __builtin_amdgcn_sched_group_barrier(int, int, int) {}

__device__ inline unsigned long long __builtin_amdgcn_ballot_w64(bool holds) { return __cufix_wavefront_ballot(0, holds); }
__device__ inline unsigned __builtin_amdgcn_ballot_w32(bool holds) { return __cufix_wavefront_ballot(0, holds); }
__device__ inline unsigned long long __builtin_amdgcn_read_exec() { return __cufix_wavefront_ballot(0, true); }
__device__ inline int __builtin_amdgcn_readlane(int value, int lane) { return __cufix_wave::read(0, value, lane); }
__device__ inline int __builtin_amdgcn_readfirstlane(int value) {
  return __cufix_wave::read(0, value, __builtin_ctzll(__cufix_wavefront_ballot(0, true)));
}
__device__ inline int __builtin_amdgcn_ds_bpermute(int byte, int value) { return __cufix_wave::read(0, value, byte >> 2); }

__device__ inline unsigned __builtin_amdgcn_mbcnt_lo(unsigned mask, unsigned sum) {
  return sum + __builtin_popcount(mask & ((1ull << __lane_id()) - 1));
}
__device__ inline unsigned __builtin_amdgcn_mbcnt_hi(unsigned mask, unsigned sum) {
  return sum + __builtin_popcount(mask & ((1ull << __lane_id()) - 1) >> 32);
}
__device__ constexpr unsigned __builtin_amdgcn_wavefrontsize() { return __CUFIX_LANES; }

#define CUFIX_AXIS(axis)                                                                                               \
  __device__ inline unsigned __builtin_amdgcn_workitem_id_##axis() { return threadIdx.axis; }                          \
  __device__ inline unsigned __builtin_amdgcn_workgroup_id_##axis() { return blockIdx.axis; }                          \
  __device__ inline unsigned __builtin_amdgcn_workgroup_size_##axis() { return blockDim.axis; }
CUFIX_AXIS(x)
CUFIX_AXIS(y)
CUFIX_AXIS(z)
#undef CUFIX_AXIS

__device__ inline float __builtin_amdgcn_rcpf(float x) { return 1 / x; }
__device__ inline float __builtin_amdgcn_rsqf(float x) { return rsqrtf(x); }
__device__ inline float __builtin_amdgcn_sqrtf(float x) { return sqrtf(x); }
__device__ inline float __builtin_amdgcn_exp2f(float x) { return exp2f(x); }
__device__ inline float __builtin_amdgcn_logf(float x) { return log2f(x); }

template <class = void> __device__ uint64_t __bitextract_u64(uint64_t bits, unsigned start, unsigned width) {
  return bits >> (start & 63) & ((1ull << (width & 63)) - 1);
}
template <class = void> __device__ unsigned __bitextract_u32(unsigned bits, unsigned start, unsigned width) {
  return __bitextract_u64(bits, start & 31, width & 31);
}
template <class = void> __device__ uint64_t __bitinsert_u64(uint64_t bits, uint64_t field, unsigned start, unsigned width) {
  const uint64_t mask = ((1ull << (width & 63)) - 1) << (start & 63);
  return bits & ~mask | field << (start & 63) & mask;
}
template <class = void> __device__ unsigned __bitinsert_u32(unsigned bits, unsigned field, unsigned start, unsigned width) {
  return __bitinsert_u64(bits, field, start & 31, width & 31);
}

__device__ inline long long __clock() { return clock64(); }
__device__ inline long long __clock64() { return clock64(); }
__device__ inline long long wall_clock64() { return clock64(); }
static __device__ inline void abort() { __trap(); }
