// What nvcc accepts and clang refuses. The findings and the patch point at the text as it stands here.
// flags: --only bugs
#define TRIPLED(scaler, x) scaler.times<3>(x)

template <class T> struct Scaler {
  template <int BY> __device__ T times(T x) const { return x * BY; }
};
template <class T> __device__ T tripled(T x) {
  Scaler<T> scaler;
  return TRIPLED(scaler, x);
}

struct Mirror {
  __device__ int of(int index);
  __device__ int Mirror::last() { return 63; }
};
int Mirror::of(int index) { return last() - index; }

template <class Vector> __device__ int first(Vector vector) { return vector.x; }

__device__ int chosen(int kind, const int values[__restrict__]) {
  switch (kind) {
  case 0:
    int value = values[0];
    return value;
  default:
#pragma unroll
    return values > 0 ? (unsigned)values % 4 : 0;
  }
}

// expect: data-race fixed
__global__ void racy(int *data) {
  __shared__ __device__ int slots[64];
  slots[first(threadIdx)] = tripled(data[first(threadIdx)]);
  auto at = threadIdx; data[first(threadIdx)] = slots[Mirror().of(at.x)];
}

// Were the offsets not counted in bytes, these would collide or leave the array.
// expect: clean
__global__ void by_bytes(const int *in, int *out) {
  __shared__ int slots[64];
  void *slot = slots;
  slot += 4 * threadIdx.x + 8;
  *static_cast<int *>(slot - 8) = chosen(threadIdx.x % 2, in);
  out[threadIdx.x] = slots[threadIdx.x];
}

void run(int *data, int *out) {
  racy << <1, 64 >> > (data);
  by_bytes<<<1, 128 >> 1 >> >(data, out);
}
