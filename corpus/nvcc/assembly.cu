// Inline PTX as only nvcc takes it.
// flags: --only bugs
#define READ(name, into) asm("mov.u32 %0, %" #name ";" : "=r"(into))

constexpr char ADD[] = "add.s32", AND[] = "and.b32";
template <const char *OPERATION> __device__ int with_two(int x) {
  asm("%1 %0, %0, 2;" : "+r"(x) : "C"(OPERATION));
  return x;
}

// expect: clean
__global__ void own_slot(int *out) {
  unsigned thread, lane;
  asm("mov.u32 %0, %tid.x;" : "=r"(thread));
  READ(laneid, lane);
  out[with_two<ADD>(thread)] = lane;
}

// expect: data-race
__global__ void two_slots(int *out) { out[with_two<AND>(threadIdx.x)] = threadIdx.x; }

// The inner `chosen` hides the outer one until its scope ends.
__device__ void store_if_below(int *to, int limit) {
  asm volatile("{ .reg .pred chosen;");
  asm volatile("setp.lt.s32 chosen, %0, %1;" ::"r"(threadIdx.x), "r"(limit));
  asm volatile("{ .reg .pred chosen; setp.eq.s32 chosen, 0, 0;");
  asm volatile("}");
  asm volatile("@chosen st.s32 [%0], %1; }" ::"l"(to), "r"(threadIdx.x));
}

// expect: clean
__global__ void one_writer(int *out) { store_if_below(out, 1); }

// expect: data-race
__global__ void two_writers(int *out) { store_if_below(out, 2); }

void run(int *out) {
  own_slot<<<1, 64>>>(out);
  two_slots<<<1, 64>>>(out);
  one_writer<<<1, 64>>>(out);
  two_writers<<<1, 64>>>(out);
}
