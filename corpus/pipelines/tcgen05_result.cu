// Tensor memory is read before the barrier that the product's commit arrives on; a block barrier does not wait for the product.
#include "async.h"

constexpr uint64_t VERSION = 1ull << 46;
constexpr uint32_t SHAPE = 1 << 4 | 16 / 8 << 17 | 128 / 16 << 24;  // float sums, N = 16, M = 128
DEVICE void before_sync() { asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory"); }
DEVICE void after_sync() { asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory"); }

// expect: data-race fixed
__global__ void racy(const __half *in, float *out) {
  __shared__ alignas(128) __half a[128 * 16], b[16 * 16];
  __shared__ uint64_t multiplied;
  __shared__ uint32_t columns;
  int t = threadIdx.x;
  if (t < 32) {
    asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;" ::"r"(shared_address(&columns)) : "memory");
    asm volatile("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;");
  }
  for (int i = t; i < 128 * 16; i += 128) a[i] = in[i];
  for (int i = t; i < 16 * 16; i += 128) b[i] = in[128 * 16 + i];
  proxy_fence();
  before_sync();
  gate_setup(&multiplied, 1);
  after_sync();
  if (t == 0) {
    asm volatile("{ .reg .pred add; setp.ne.u32 add, 0, 0; tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, %3, add; }"
                 ::"r"(columns), "l"(operand(a) | VERSION), "l"(operand(b) | VERSION), "r"(SHAPE) : "memory");
    asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];"
                 ::"r"(shared_address(&multiplied)) : "memory");
  }
  before_sync();
  __syncthreads();
  after_sync();
  uint32_t bits;
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];" : "=r"(bits) : "r"(columns + (t / 32 * 32 << 16)) : "memory");
  asm volatile("tcgen05.wait::ld.sync.aligned;" : "+r"(bits)::"memory");
  out[t] = __uint_as_float(bits);
  gate_wait(&multiplied, 0);
  before_sync();
  __syncthreads();
  after_sync();
  if (t < 32) asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;" ::"r"(columns) : "memory");
}

// expect: clean
__global__ void fixed(const __half *in, float *out) {
  __shared__ alignas(128) __half a[128 * 16], b[16 * 16];
  __shared__ uint64_t multiplied;
  __shared__ uint32_t columns;
  int t = threadIdx.x;
  if (t < 32) {
    asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;" ::"r"(shared_address(&columns)) : "memory");
    asm volatile("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;");
  }
  for (int i = t; i < 128 * 16; i += 128) a[i] = in[i];
  for (int i = t; i < 16 * 16; i += 128) b[i] = in[128 * 16 + i];
  proxy_fence();
  before_sync();
  gate_setup(&multiplied, 1);
  after_sync();
  if (t == 0) {
    asm volatile("{ .reg .pred add; setp.ne.u32 add, 0, 0; tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, %3, add; }"
                 ::"r"(columns), "l"(operand(a) | VERSION), "l"(operand(b) | VERSION), "r"(SHAPE) : "memory");
    asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];"
                 ::"r"(shared_address(&multiplied)) : "memory");
  }
  gate_wait(&multiplied, 0);
  __syncwarp();
  after_sync();
  uint32_t bits;
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];" : "=r"(bits) : "r"(columns + (t / 32 * 32 << 16)) : "memory");
  asm volatile("tcgen05.wait::ld.sync.aligned;" : "+r"(bits)::"memory");
  out[t] = __uint_as_float(bits);
  before_sync();
  __syncthreads();
  after_sync();
  if (t < 32) asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;" ::"r"(columns) : "memory");
}

int main() {
  __half *in = device_array<__half>(144 * 16);
  float *out = device_array<float>(128);
  racy<<<1, 128>>>(in, out);
  fixed<<<1, 128>>>(in, out);
}
