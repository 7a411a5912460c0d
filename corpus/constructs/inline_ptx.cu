// Loads, stores and barriers that are written in PTX, by CUDA's headers or by the user.
// flags: --only bugs --block 64 --grid 1

// expect: clean
__global__ void cache_hints(const float4 *in, float4 *out, int *more) {
  int t = threadIdx.x;
  float4 a = __ldcs(in + t), b = __ldg(in + t);
  __stcs(out + t, make_float4(a.x, b.y, __ldcg(&in[t].z), __ldca(&in[t].w)));
  __stcg(more + t, t);
}

__global__ void own_barrier(int *out) {
  __shared__ int slots[64];
  unsigned lane, t = threadIdx.x;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  slots[t / 32 * 32 + lane] = t;
  asm volatile("bar.sync 0;" ::: "memory");
  out[t] = slots[63 - t];
}

// expect: data-race fixed
__global__ void shared_by_address(int *out) {
  __shared__ int slots[64];
  unsigned t = threadIdx.x, base = __cvta_generic_to_shared(slots), value;
  asm volatile("st.shared.u32 [%0], %1;" ::"r"(base + 4 * t), "r"(t));
  asm volatile("ld.shared.u32 %0, [%1];" : "=r"(value) : "r"(base + 4 * (63 - t)));
  out[t] = value;
}

// expect: data-race unfixed
__global__ void streaming_store(int *out) { __stcs(out + threadIdx.x / 2, (int)threadIdx.x); }
