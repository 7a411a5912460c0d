// nvcc's __nv_atomic_* built-ins, as inline PTX that only cufix reads: any type passes for an "r" operand, and an "X"
// operand is a string that is pasted into the instruction.
#pragma clang system_header

#define __CUDACC_DEVICE_ATOMIC_BUILTINS__ 1

enum {
  __NV_ATOMIC_RELAXED,
  __NV_ATOMIC_CONSUME,
  __NV_ATOMIC_ACQUIRE,
  __NV_ATOMIC_RELEASE,
  __NV_ATOMIC_ACQ_REL,
  __NV_ATOMIC_SEQ_CST
};
enum {
  __NV_THREAD_SCOPE_THREAD,
  __NV_THREAD_SCOPE_BLOCK,
  __NV_THREAD_SCOPE_CLUSTER,
  __NV_THREAD_SCOPE_DEVICE,
  __NV_THREAD_SCOPE_SYSTEM
};

namespace __cufix_atomic {
// By order, and by scope. "//" makes a comment of a fence that the order does not call for.
constexpr char leading[][16] = {"//", "//", "//", "//", "//", "fence.sc"};
constexpr char fences[][16] = {"//", "fence.acq_rel", "fence.acq_rel", "fence.acq_rel", "fence.acq_rel", "fence.sc"};
constexpr char loads[][16] = {"relaxed", "acquire", "acquire", "relaxed", "acquire", "acquire"};
constexpr char stores[][16] = {"relaxed", "relaxed", "relaxed", "release", "release", "release"};
constexpr char updates[][16] = {"relaxed", "acquire", "acquire", "release", "acq_rel", "acq_rel"};
constexpr char scopes[][16] = {"cta", "cta", "cluster", "gpu", "sys"};

// By the size of a type in bytes.
constexpr char widths[17][4] = {"", "8", "16", "", "32", "", "", "", "64", "", "", "", "", "", "", "", "128"};
constexpr char kinds[][2] = {"u", "s", "f"};
template <class T> constexpr int kind = std::is_signed<T>::value + std::is_floating_point<T>::value;

template <class T> using value = typename std::remove_cv<T>::type;
template <class T>
using bits = typename std::conditional<sizeof(T) == 2, unsigned short,
                                       typename std::conditional<sizeof(T) == 4, unsigned, unsigned long>::type>::type;
} // namespace __cufix_atomic

#define CUFIX_VALUE __cufix_atomic::value<T>
#define CUFIX_ORDER int order, int scope = __NV_THREAD_SCOPE_SYSTEM
// The pasted operands: the leading fence, the order, the scope, and the two parts of the type.
#define CUFIX_PASTED(orders)                                                                                           \
  [fence] "X"(__cufix_atomic::leading[order]), [order] "X"(__cufix_atomic::orders[order]),                             \
      [scope] "X"(__cufix_atomic::scopes[scope]), [kind] "X"(__cufix_atomic::kinds[__cufix_atomic::kind<T>]),          \
      [width] "X"(__cufix_atomic::widths[sizeof(T)])
#define CUFIX_PTX(opcode, rest) "%[fence].%[scope];\n" opcode ".%[order].%[scope]" rest

__device__ inline void __nv_atomic_thread_fence(CUFIX_ORDER) {
  asm volatile("%0.%1;" ::"X"(__cufix_atomic::fences[order]), "X"(__cufix_atomic::scopes[scope]));
}

template <class T> __device__ CUFIX_VALUE __nv_atomic_load_n(T *at, CUFIX_ORDER) {
  CUFIX_VALUE seen;
  asm volatile(CUFIX_PTX("ld", ".%[kind]%[width] %0, [%1];") : "=r"(seen) : "r"(at), CUFIX_PASTED(loads));
  return seen;
}
template <class T> __device__ void __nv_atomic_load(T *at, CUFIX_VALUE *seen, CUFIX_ORDER) {
  *seen = __nv_atomic_load_n(at, order, scope);
}

template <class T> __device__ void __nv_atomic_store_n(T *at, CUFIX_VALUE value, CUFIX_ORDER) {
  asm volatile(CUFIX_PTX("st", ".%[kind]%[width] [%0], %1;")::"r"(at), "r"(value), CUFIX_PASTED(stores));
}
template <class T> __device__ void __nv_atomic_store(T *at, const CUFIX_VALUE *value, CUFIX_ORDER) {
  __nv_atomic_store_n(at, *value, order, scope);
}

#define CUFIX_UPDATE(name, operation, operand)                                                                         \
  template <class T> __device__ CUFIX_VALUE name(T *at, CUFIX_VALUE value, CUFIX_ORDER) {                              \
    CUFIX_VALUE old;                                                                                                   \
    asm volatile(CUFIX_PTX("atom", "." operation ".%[kind]%[width] %0, [%1], %2;")                                     \
                 : "=r"(old)                                                                                           \
                 : "r"(at), "r"(operand), CUFIX_PASTED(updates));                                                      \
    return old;                                                                                                        \
  }
#define CUFIX_FETCH(name, operation, operand)                                                                          \
  CUFIX_UPDATE(__nv_atomic_fetch_##name, operation, operand)                                                           \
  template <class T> __device__ void __nv_atomic_##name(T *at, CUFIX_VALUE value, CUFIX_ORDER) {                       \
    __nv_atomic_fetch_##name(at, value, order, scope);                                                                 \
  }
CUFIX_FETCH(add, "add", value)
CUFIX_FETCH(sub, "add", -value)
CUFIX_FETCH(and, "and", value)
CUFIX_FETCH(or, "or", value)
CUFIX_FETCH(xor, "xor", value)
CUFIX_FETCH(min, "min", value)
CUFIX_FETCH(max, "max", value)
CUFIX_UPDATE(__nv_atomic_exchange_n, "exch", value)
template <class T> __device__ void __nv_atomic_exchange(T *at, const CUFIX_VALUE *value, CUFIX_VALUE *old, CUFIX_ORDER) {
  *old = __nv_atomic_exchange_n(at, *value, order, scope);
}

// PTX has one order for both outcomes, so it is the stronger of the two.
template <class T>
__device__ bool __nv_atomic_compare_exchange_n(T *at, CUFIX_VALUE *expected, CUFIX_VALUE desired, bool, int success,
                                               int failure, int scope = __NV_THREAD_SCOPE_SYSTEM) {
  const bool needs_both = (success == __NV_ATOMIC_RELEASE) & (failure != __NV_ATOMIC_RELAXED);
  const int order = success + (failure > success) * (failure - success) + (needs_both & (failure < success));
  typedef __cufix_atomic::bits<T> Bits;
  Bits old, wanted = __builtin_bit_cast(Bits, *expected);
  asm volatile(CUFIX_PTX("atom", ".cas.b%[width] %0, [%1], %2, %3;")
               : "=r"(old)
               : "r"(at), "r"(wanted), "r"(__builtin_bit_cast(Bits, desired)), CUFIX_PASTED(updates));
  if (old != wanted) *expected = __builtin_bit_cast(CUFIX_VALUE, old);
  return old == wanted;
}
template <class T>
__device__ bool __nv_atomic_compare_exchange(T *at, CUFIX_VALUE *expected, const CUFIX_VALUE *desired, bool is_weak,
                                             int success, int failure, int scope = __NV_THREAD_SCOPE_SYSTEM) {
  return __nv_atomic_compare_exchange_n(at, expected, *desired, is_weak, success, failure, scope);
}

#undef CUFIX_FETCH
#undef CUFIX_UPDATE
#undef CUFIX_PTX
#undef CUFIX_PASTED
#undef CUFIX_ORDER
#undef CUFIX_VALUE
