// The arithmetic that HIP's vector types have built in. All are templates, so that a project's own operators win.
#pragma clang system_header

namespace __cufix_vectors {
template <class T> constexpr int size = 0;
#define CUFIX_VECTORS(name)                                                                                            \
  template <> constexpr int size<name##1> = 1;                                                                         \
  template <> constexpr int size<name##2> = 2;                                                                         \
  template <> constexpr int size<name##3> = 3;                                                                         \
  template <> constexpr int size<name##4> = 4;
#define CUFIX_INTEGERS(name) CUFIX_VECTORS(name) CUFIX_VECTORS(u##name)
CUFIX_INTEGERS(char)
CUFIX_INTEGERS(short)
CUFIX_INTEGERS(int)
CUFIX_INTEGERS(long)
CUFIX_INTEGERS(longlong)
CUFIX_VECTORS(float)
CUFIX_VECTORS(double)
#undef CUFIX_INTEGERS
#undef CUFIX_VECTORS

// The vector type, if both operands are that or one is a number.
template <class A, class B>
using common = typename std::enable_if<size<A> && (std::is_same<A, B>::value || std::is_arithmetic<B>::value) ||
                                           size<B> && std::is_arithmetic<A>::value,
                                       typename std::conditional<size<A> != 0, A, B>::type>::type;

template <int index, class V, class T> __host__ __device__ decltype(V::x) part(const T &operand) {
  if constexpr (!size<T>) return operand;
  else if constexpr (index == 0) return operand.x;
  else if constexpr (index == 1) return operand.y;
  else if constexpr (index == 2) return operand.z;
  else return operand.w;
}

template <class V, class A, class B, class F> __host__ __device__ V each(const A &a, const B &b, F combine) {
  V result;
  result.x = combine(part<0, V>(a), part<0, V>(b));
  if constexpr (size<V> > 1) result.y = combine(part<1, V>(a), part<1, V>(b));
  if constexpr (size<V> > 2) result.z = combine(part<2, V>(a), part<2, V>(b));
  if constexpr (size<V> > 3) result.w = combine(part<3, V>(a), part<3, V>(b));
  return result;
}
} // namespace __cufix_vectors

#define CUFIX_OPERANDS template <class A, class B, class V = __cufix_vectors::common<A, B>> __host__ __device__
#define CUFIX_OPERATOR(sign)                                                                                           \
  CUFIX_OPERANDS V operator sign(const A &a, const B &b) {                                                             \
    return __cufix_vectors::each<V>(a, b, [](auto left, auto right) { return left sign right; });                      \
  }                                                                                                                    \
  CUFIX_OPERANDS A &operator sign##=(A &a, const B &b) { return a = a sign b; }
CUFIX_OPERATOR(+)
CUFIX_OPERATOR(-)
CUFIX_OPERATOR(*)
CUFIX_OPERATOR(/)
CUFIX_OPERATOR(%)
CUFIX_OPERATOR(&)
CUFIX_OPERATOR(|)
CUFIX_OPERATOR(^)
CUFIX_OPERATOR(<<)
CUFIX_OPERATOR(>>)
#undef CUFIX_OPERATOR

CUFIX_OPERANDS bool operator==(const A &a, const B &b) {
  const V differs = __cufix_vectors::each<V>(a, b, [](auto left, auto right) { return left != right; });
  bool any = false;
  __cufix_vectors::each<V>(differs, 0, [&](auto part, auto) { return any |= part != 0; });
  return !any;
}
CUFIX_OPERANDS bool operator!=(const A &a, const B &b) { return !(a == b); }
#undef CUFIX_OPERANDS

template <class A, class V = __cufix_vectors::common<A, A>> __host__ __device__ V operator-(const A &a) { return 0 - a; }
