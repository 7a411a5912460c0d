// What cufix puts in the place of code that nvcc accepts and clang refuses.
#pragma clang system_header

// threadIdx and its kin as the plain vectors that they are in nvcc. A variable of the same name stays as it is.
template <class T> __host__ __device__ constexpr T &__cufix_vector(T &variable) { return variable; }
__device__ inline uint3 __cufix_vector(const __cuda_builtin_threadIdx_t &index) { return index; }
__device__ inline uint3 __cufix_vector(const __cuda_builtin_blockIdx_t &index) { return index; }
__device__ inline dim3 __cufix_vector(const __cuda_builtin_blockDim_t &size) { return size; }
__device__ inline dim3 __cufix_vector(const __cuda_builtin_gridDim_t &size) { return size; }

template <class To, class From> __host__ __device__ To __cufix_narrow(From pointer) { return (To)(size_t)pointer; }

// Arithmetic on `void *` counts bytes. `a + b` is respelled `a + tag() + b`, and `a += b` as `a += tag() += b`, which
// keeps the precedence and needs no knowledge of where the operands end.
namespace __cufix_bytes {
struct tag {};
template <class T> struct held { T value; };
template <class T> __host__ __device__ T in(T value) { return value; }
__host__ __device__ inline char *in(void *pointer) { return (char *)pointer; }
__host__ __device__ inline const char *in(const void *pointer) { return (const char *)pointer; }
template <class A, class B> using pointer = typename std::conditional<std::is_pointer<B>::value, B, A>::type;
template <class A, class B, class R>
using result = typename std::conditional<std::is_pointer<R>::value, pointer<A, B>, R>::type;

#define CUFIX_OPERATOR(sign, assigning)                                                                                \
  template <class A> __host__ __device__ held<A> operator sign(A a, tag) { return {a}; }                               \
  template <class A, class B>                                                                                          \
  __host__ __device__ auto operator sign(held<A> a, B b)->result<A, B, decltype(in(a.value) sign in(b))> {             \
    return in(a.value) sign in(b);                                                                                     \
  }                                                                                                                    \
  template <class B> __host__ __device__ held<B> operator assigning(tag, B b) { return {b}; }                          \
  template <class A, class B> __host__ __device__ A &operator assigning(A &a, held<B> b) {                             \
    return a = in(a) sign b.value;                                                                                     \
  }
CUFIX_OPERATOR(+, +=)
CUFIX_OPERATOR(-, -=)
#undef CUFIX_OPERATOR
} // namespace __cufix_bytes
