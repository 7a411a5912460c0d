// The atomics that HIP has and CUDA lacks. All are templates, so that CUDA's and a project's own overloads win.
#pragma clang system_header

#define CUFIX_VALUE typename __cufix_same<T>::type
#define CUFIX_FOR(types) template <class T, class = typename std::enable_if<types>::type> __device__ T
#define CUFIX_NUMBERS std::is_arithmetic<T>::value && sizeof(T) >= 4
#define CUFIX_UPDATE(name, builtin)                                                                                    \
  CUFIX_FOR(CUFIX_NUMBERS) name(T *at, CUFIX_VALUE value) { return builtin(at, value, __ATOMIC_RELAXED); }
CUFIX_UPDATE(atomicAdd, __atomic_fetch_add)
CUFIX_UPDATE(atomicSub, __atomic_fetch_sub)
CUFIX_UPDATE(atomicMin, __atomic_fetch_min)
CUFIX_UPDATE(atomicMax, __atomic_fetch_max)
CUFIX_UPDATE(atomicAnd, __atomic_fetch_and)
CUFIX_UPDATE(atomicOr, __atomic_fetch_or)
CUFIX_UPDATE(atomicXor, __atomic_fetch_xor)

#define CUFIX_BITS typename std::conditional<sizeof(T) == 4, unsigned, unsigned long long>::type
CUFIX_FOR(CUFIX_NUMBERS) atomicExch(T *at, CUFIX_VALUE value) {
  return __builtin_bit_cast(T, atomicExch((CUFIX_BITS *)at, __builtin_bit_cast(CUFIX_BITS, value)));
}
CUFIX_FOR(CUFIX_NUMBERS) atomicCAS(T *at, CUFIX_VALUE expected, CUFIX_VALUE value) {
  return __builtin_bit_cast(
      T, atomicCAS((CUFIX_BITS *)at, __builtin_bit_cast(CUFIX_BITS, expected), __builtin_bit_cast(CUFIX_BITS, value)));
}

#define CUFIX_ALIAS(name, meaning)                                                                                     \
  template <class T> __device__ T name(T *at, CUFIX_VALUE value) { return meaning(at, value); }
CUFIX_ALIAS(atomicAddNoRet, atomicAdd)
CUFIX_ALIAS(safeAtomicAdd, atomicAdd)
CUFIX_ALIAS(safeAtomicMin, atomicMin)
CUFIX_ALIAS(safeAtomicMax, atomicMax)
CUFIX_ALIAS(unsafeAtomicAdd, atomicAdd)
CUFIX_ALIAS(unsafeAtomicMin, atomicMin)
CUFIX_ALIAS(unsafeAtomicMax, atomicMax)

#undef CUFIX_ALIAS
#undef CUFIX_BITS
#undef CUFIX_UPDATE
#undef CUFIX_NUMBERS
#undef CUFIX_FOR
#undef CUFIX_VALUE

#define __HIP_MEMORY_SCOPE_SINGLETHREAD 1
#define __HIP_MEMORY_SCOPE_WAVEFRONT 2
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5

// It has no definition, since cufix has no scope below the block's.
__device__ void atomic_with_wavefront_or_thread_scope();
template <int scope> __device__ int __cufix_scope() {
  if constexpr (scope < __HIP_MEMORY_SCOPE_WORKGROUP) atomic_with_wavefront_or_thread_scope();
  if constexpr (scope <= __HIP_MEMORY_SCOPE_WORKGROUP) return __NV_THREAD_SCOPE_BLOCK;
  return __NV_THREAD_SCOPE_DEVICE;
}

// clang has these built in, but would drop their scopes here.
#define __hip_atomic_load(at, order, scope) __nv_atomic_load_n(at, order, __cufix_scope<scope>())
#define __cufix_scoped(name, at, value, order, scope) __nv_atomic_##name(at, value, order, __cufix_scope<scope>())
#define __hip_atomic_store(...) __cufix_scoped(store_n, __VA_ARGS__)
#define __hip_atomic_exchange(...) __cufix_scoped(exchange_n, __VA_ARGS__)
#define __hip_atomic_fetch_add(...) __cufix_scoped(fetch_add, __VA_ARGS__)
#define __hip_atomic_fetch_sub(...) __cufix_scoped(fetch_sub, __VA_ARGS__)
#define __hip_atomic_fetch_and(...) __cufix_scoped(fetch_and, __VA_ARGS__)
#define __hip_atomic_fetch_or(...) __cufix_scoped(fetch_or, __VA_ARGS__)
#define __hip_atomic_fetch_xor(...) __cufix_scoped(fetch_xor, __VA_ARGS__)
#define __hip_atomic_fetch_min(...) __cufix_scoped(fetch_min, __VA_ARGS__)
#define __hip_atomic_fetch_max(...) __cufix_scoped(fetch_max, __VA_ARGS__)
#define __hip_atomic_compare_exchange_strong(at, expected, value, success, failure, scope)                             \
  __nv_atomic_compare_exchange_n(at, expected, value, false, success, failure, __cufix_scope<scope>())
#define __hip_atomic_compare_exchange_weak __hip_atomic_compare_exchange_strong
