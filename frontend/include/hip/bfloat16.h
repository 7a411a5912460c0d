// HIP's older 16-bit type, which computes in `float`.
#pragma once
#pragma clang system_header

struct hip_bfloat16 {
  uint16_t data;
  enum truncate_t { truncate };

  hip_bfloat16() = default;
  __host__ __device__ hip_bfloat16(float value, truncate_t) : data(__builtin_bit_cast(uint32_t, value) >> 16) {}
  __host__ __device__ explicit hip_bfloat16(float value) {
    const uint32_t bits = __builtin_bit_cast(uint32_t, value);
    data = value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  __host__ __device__ hip_bfloat16 &operator=(float value) { return *this = hip_bfloat16(value); }
  __host__ __device__ operator float() const { return __builtin_bit_cast(float, (uint32_t)data << 16); }
  __host__ __device__ static hip_bfloat16 round_to_bfloat16(float value) { return hip_bfloat16(value); }
};

#define CUFIX_OPERATOR(sign)                                                                                           \
  __host__ __device__ inline hip_bfloat16 operator sign(hip_bfloat16 a, hip_bfloat16 b) {                              \
    return hip_bfloat16((float)a sign (float)b);                                                                       \
  }                                                                                                                    \
  __host__ __device__ inline hip_bfloat16 &operator sign##=(hip_bfloat16 &a, hip_bfloat16 b) { return a = a sign b; }
CUFIX_OPERATOR(+)
CUFIX_OPERATOR(-)
CUFIX_OPERATOR(*)
CUFIX_OPERATOR(/)
#undef CUFIX_OPERATOR
__host__ __device__ inline hip_bfloat16 operator-(hip_bfloat16 a) { return hip_bfloat16(-(float)a); }
