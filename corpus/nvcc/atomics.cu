// nvcc's built-in atomics keep their scopes, orders and values.
// flags: --only bugs

// expect: clean
__global__ void sums(int *count, float *sum, unsigned long long *most) {
  __nv_atomic_sub(count, 1, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_DEVICE);
  __nv_atomic_add(sum, 0.5f, __NV_ATOMIC_SEQ_CST);
  __nv_atomic_fetch_max(most, 7ull, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_SYSTEM);
}

// expect: data-race
__global__ void narrow_scope(int *count) { __nv_atomic_add(count, 1, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_BLOCK); }

// expect: clean
__global__ void one_winner(int *out) {
  __shared__ int is_taken;
  if (threadIdx.x == 0) is_taken = 0;
  __syncthreads();
  int expected = 0;
  if (__nv_atomic_compare_exchange_n(&is_taken, &expected, 1, false, __NV_ATOMIC_ACQUIRE, __NV_ATOMIC_RELAXED))
    *out = threadIdx.x;
}

// expect: clean
__global__ void handoff(int *out) {
  __shared__ int value, is_ready;
  if (threadIdx.x == 0) is_ready = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    value = 7;
    __nv_atomic_store_n(&is_ready, 1, __NV_ATOMIC_RELEASE, __NV_THREAD_SCOPE_BLOCK);
  } else if (threadIdx.x == 32) {
    while (!__nv_atomic_load_n(&is_ready, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_BLOCK)) {}
    *out = value;
  }
}

void run(int *count, float *sum, unsigned long long *most) {
  sums<<<2, 64>>>(count, sum, most);
  narrow_scope<<<2, 64>>>(count);
  one_winner<<<1, 64>>>(count);
  handoff<<<1, 64>>>(count);
}
