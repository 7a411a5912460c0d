// Shuffles and votes among the lanes of a wavefront. All are templates, so that a project's own stand-ins win.
#pragma clang system_header

// Among the active lanes. A mask of 0 stands for an operation that takes none.
extern "C" {
__device__ unsigned __cufix_wavefront_shuffle32(uint64_t mask, unsigned value, unsigned lane);
__device__ uint64_t __cufix_wavefront_shuffle64(uint64_t mask, uint64_t value, unsigned lane);
__device__ const void *__cufix_wavefront_shuffle_pointer(uint64_t mask, const void *value, unsigned lane);
__device__ unsigned long long __cufix_wavefront_ballot(uint64_t mask, bool predicate);
__device__ void __cufix_wavefront_barrier();
}

namespace __cufix_wave {
__device__ inline int lane() {
  return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % __CUFIX_LANES;
}

// The lane to read. One that would lie outside the caller's group of `width` lanes is the caller's own.
__device__ inline int at(int index, int width) { return (lane() & -width) + (index & (width - 1)); }
__device__ inline int up(unsigned by, int width) { return lane() - by * (by <= (lane() & (width - 1))); }
__device__ inline int down(unsigned by, int width) { return lane() + by * (by < width - (lane() & (width - 1))); }
__device__ inline int across(int bits, int width) { return lane() ^ bits * ((lane() ^ bits) < (lane() & -width) + width); }

template <class T> __device__ T read(uint64_t mask, T value, int from) {
  if constexpr (std::is_pointer<T>::value) {
    return (T)__cufix_wavefront_shuffle_pointer(mask, (const void *)value, from);
  } else if constexpr (sizeof(T) <= 8) {
    typename std::conditional<sizeof(T) <= 4, unsigned, uint64_t>::type word = 0;
    __builtin_memcpy(&word, &value, sizeof(T));
    if constexpr (sizeof(T) <= 4) word = __cufix_wavefront_shuffle32(mask, word, from);
    else word = __cufix_wavefront_shuffle64(mask, word, from);
    __builtin_memcpy((void *)&value, &word, sizeof(T));
    return value;
  } else {
    struct Halves { uint64_t first; char rest[sizeof(T) - 8]; } halves;
    struct Rest { char bytes[sizeof(T) - 8]; } rest;
    __builtin_memcpy(&halves, &value, sizeof(T));
    __builtin_memcpy(&rest, halves.rest, sizeof rest);
    halves.first = read(mask, halves.first, from);
    rest = read(mask, rest, from);
    __builtin_memcpy(halves.rest, &rest, sizeof rest);
    __builtin_memcpy((void *)&value, &halves, sizeof(T));
    return value;
  }
}

// Calls `visit` with each lane that takes part, and with that lane's value.
template <class T, class F> __device__ void each(uint64_t mask, T value, F visit) {
  for (uint64_t rest = __cufix_wavefront_ballot(mask, true); rest; rest &= rest - 1) {
    const int from = __builtin_ctzll(rest);
    visit(from, read(mask, value, from));
  }
}

template <class T> __device__ unsigned long long match(uint64_t mask, T value) {
  unsigned long long same = 0;
  each(mask, value, [&](int from, T other) { same |= (unsigned long long)(other == value) << from; });
  return same;
}

template <class T> __device__ unsigned long long match_all(uint64_t mask, T value, int *agree) {
  const unsigned long long same = match(mask, value);
  *agree = same == __cufix_wavefront_ballot(mask, true);
  return same * *agree;
}

template <class T, class F> __device__ T reduce(uint64_t mask, T value, F combine) {
  T total = value;
  bool is_first = true;
  each(mask, value, [&](int, T other) {
    total = is_first ? other : combine(total, other);
    is_first = false;
  });
  return total;
}
} // namespace __cufix_wave

#define CUFIX_SHUFFLE(name, source, Operand)                                                                           \
  template <class T> __device__ T name(T value, Operand operand, int width = __CUFIX_LANES) {                          \
    return __cufix_wave::read(0, value, __cufix_wave::source(operand, width));                                         \
  }                                                                                                                    \
  template <class T> __device__ T name##_sync(uint64_t mask, T value, Operand operand, int width = __CUFIX_LANES) {    \
    return __cufix_wave::read(mask, value, __cufix_wave::source(operand, width));                                      \
  }
CUFIX_SHUFFLE(__shfl, at, int)
CUFIX_SHUFFLE(__shfl_up, up, unsigned)
CUFIX_SHUFFLE(__shfl_down, down, unsigned)
CUFIX_SHUFFLE(__shfl_xor, across, int)
#undef CUFIX_SHUFFLE

#define CUFIX_VOTE(Result, name, outcome)                                                                              \
  template <class = void> __device__ Result name##_sync(uint64_t mask, int holds) { return outcome; }                  \
  template <class = void> __device__ Result name(int holds) { return name##_sync<>((uint64_t)0, holds); }
CUFIX_VOTE(unsigned long long, __ballot, __cufix_wavefront_ballot(mask, holds))
CUFIX_VOTE(int, __any, __cufix_wavefront_ballot(mask, holds) != 0)
CUFIX_VOTE(int, __all, __cufix_wavefront_ballot(mask, !holds) == 0)
#undef CUFIX_VOTE

#define CUFIX_REDUCTION(name, outcome)                                                                                 \
  template <class T> __device__ T __reduce_##name##_sync(uint64_t mask, T value) {                                     \
    return __cufix_wave::reduce(mask, value, [](T a, T b) -> T { return outcome; });                                   \
  }
CUFIX_REDUCTION(add, a + b)
CUFIX_REDUCTION(min, b < a ? b : a)
CUFIX_REDUCTION(max, a < b ? b : a)
CUFIX_REDUCTION(and, a & b)
CUFIX_REDUCTION(or, a | b)
CUFIX_REDUCTION(xor, a ^ b)
#undef CUFIX_REDUCTION

template <class = void> __device__ unsigned long long __ballot64(int holds) { return __cufix_wavefront_ballot(0, holds); }
template <class = void> __device__ unsigned long long __activemask() { return __cufix_wavefront_ballot(0, true); }
template <class = void> __device__ void __syncwarp(uint64_t = 0) { __cufix_wavefront_barrier(); }

template <class T> __device__ unsigned long long __match_any(T value) { return __cufix_wave::match(0, value); }
template <class T> __device__ unsigned long long __match_any_sync(uint64_t mask, T value) {
  return __cufix_wave::match(mask, value);
}
template <class T> __device__ unsigned long long __match_all(T value, int *agree) {
  return __cufix_wave::match_all(0, value, agree);
}
template <class T> __device__ unsigned long long __match_all_sync(uint64_t mask, T value, int *agree) {
  return __cufix_wave::match_all(mask, value, agree);
}

template <class = void> __device__ uint64_t __lanemask_eq() { return 1ull << __lane_id(); }
template <class = void> __device__ uint64_t __lanemask_lt() { return (1ull << __lane_id()) - 1; }
template <class = void> __device__ uint64_t __lanemask_gt() { return (~1ull << __lane_id()) & ~0ull >> (64 - __CUFIX_LANES); }
