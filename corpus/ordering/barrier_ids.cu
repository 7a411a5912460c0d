// A named barrier lets go whichever warps come first, so groups that run side by side need ids of their own.
// flags: --only bugs --block 128 --grid 1

__device__ void sync(int id, int count) { asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(count) : "memory"); }
__device__ void arrive(int id, int count) { asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(count) : "memory"); }

// Two producers, each with a consumer and a double buffer.
template <int IDS_APART> __device__ void two_rings(const int *in, int *out) {
  __shared__ int slots[2][2][32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, ring = warp % 2;
  int full = 1 + IDS_APART * ring, empty = full + 2;
  if (warp < 2) {
    for (int k = 0; k < 6; ++k) {
      if (k >= 2) sync(empty + k % 2, 64);
      slots[ring][k % 2][lane] = in[64 * k + threadIdx.x];
      arrive(full + k % 2, 64);
    }
  } else {
    for (int k = 0; k < 6; ++k) {
      sync(full + k % 2, 64);
      out[threadIdx.x] += slots[ring][k % 2][31 - lane];
      if (k < 4) arrive(empty + k % 2, 64);
    }
  }
}

// expect: clean
__global__ void rings(const int *in, int *out) { two_rings<4>(in, out); }

__global__ void pairs(int *out) {
  __shared__ int slots[128];
  int t = threadIdx.x;
  for (int k = 0; k < 3; ++k) {
    slots[t] = t + k;
    sync(1 + t / 64, 64);
    out[t] += slots[t ^ 32];
    sync(1 + t / 64, 64);
  }
}

__global__ void one_id_in_turn(int *out) {
  __shared__ int slots[128];
  int t = threadIdx.x;
  for (int half = 0; half < 2; ++half) {
    if (t / 64 == half) {
      slots[t] = t;
      sync(1, 64);
      out[t] = slots[t ^ 32];
    }
    __syncthreads();
  }
}

// Two halves of the block take turns, as the warp groups of an attention kernel do.
__global__ void ping_pong(int *out) {
  __shared__ int total[64];
  int t = threadIdx.x % 64, half = threadIdx.x / 64;
  if (half == 1) {
    total[t] = 0;
    arrive(1, 128);
  }
  for (int k = 0; k < 3; ++k) {
    sync(1 + half, 128);
    total[half ? t : 63 - t] += k + 1;
    if (half == 0 || k < 2) arrive(2 - half, 128);
  }
  if (half == 1) out[t] = total[t];
}

__global__ void each_warp_alone(int *out) {
  __shared__ int slots[128];
  slots[threadIdx.x] = threadIdx.x;
  sync(1, 32);
  out[threadIdx.x] = slots[threadIdx.x ^ 31];
}

__global__ void three_of_four(int *out) {
  __shared__ int slots[96];
  int t = threadIdx.x;
  if (t >= 96) return;
  slots[t] = t;
  sync(1, 96);
  out[t] = slots[95 - t];
}

// expect: data-race unfixed
__global__ void rings_share_ids(const int *in, int *out) { two_rings<0>(in, out); }

__global__ void pairs_share_id(int *out) {
  __shared__ int slots[128];
  int t = threadIdx.x;
  slots[t] = t;
  sync(1, 64);
  out[t] = slots[t ^ 32];
}

__global__ void roles_share_id(int *out) {
  __shared__ int left[64], right[64];
  int t = threadIdx.x % 64;
  if (threadIdx.x < 64) {
    left[t] = t;
    sync(1, 64);
    out[t] = left[63 - t];
  } else {
    right[t] = -t;
    sync(1, 64);
    out[64 + t] = right[63 - t];
  }
}
