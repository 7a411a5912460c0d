// Barriers that are not aligned, shuffles and votes wait for any instruction of their kind, wherever it stands.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

// expect: tested
__global__ void role_loops(const int *in, int *out) {
  __shared__ int slots[2][32];
  int t = threadIdx.x;
  if (t < 32) {
    for (int k = 0; k < 4; ++k) {
      slots[k % 2][t] = in[32 * k + t];
      asm volatile("barrier.sync 0;" ::: "memory");
    }
  } else {
    for (int k = 0; k < 4; ++k) {
      asm volatile("barrier.sync 0;" ::: "memory");
      out[t] += slots[k % 2][63 - t];
    }
  }
}

__global__ void group_roles(const int *in, int *out) {
  __shared__ int slots[32];
  auto block = cg::this_thread_block();
  int t = threadIdx.x;
  if (t < 32) {
    slots[t] = in[t];
    block.sync();
  }
  if (t >= 32) {
    block.sync();
    out[t] = slots[63 - t];
  }
}

__global__ void arrives_at_zero(const int *in, int *out) {
  __shared__ int slots[32];
  int t = threadIdx.x;
  if (t >= 32) {
    asm volatile("bar.sync 0;" ::: "memory");
    out[t] = slots[63 - t];
  } else {
    slots[t] = in[t];
    asm volatile("bar.arrive 0, 64;" ::: "memory");
  }
}

__global__ void shuffle_in_arms(int *out) {
  int t = threadIdx.x, partner;
  if (t % 2) partner = __shfl_xor_sync(~0u, t, 1);
  else partner = __shfl_xor_sync(~0u, 2 * t, 1);
  out[t % 2 ? partner / 2 : partner] = t;
}

__global__ void shuffle_further_on(int *out) {
  int t = threadIdx.x, partner = 0;
  if (t % 2 == 1) partner = __shfl_xor_sync(~0u, t, 1);
  if (t % 2 == 0) partner = __shfl_xor_sync(~0u, t, 1);
  out[partner] = t;
}

__global__ void vote_in_arms(int *out) {
  int t = threadIdx.x, lane = t % 32;
  unsigned votes = lane < 8 ? __ballot_sync(~0u, true) : __ballot_sync(~0u, lane % 2);
  if (votes >> lane & 1) out[t / 32 * 32 + __popc(votes & ((1u << lane) - 1))] = t;
}

__global__ void syncwarp_further_on(const int *in, int *out) {
  __shared__ int slots[64];
  int t = threadIdx.x;
  if (t % 2 == 0) {
    slots[t] = in[t];
    __syncwarp();
  }
  if (t % 2 == 1) {
    __syncwarp();
    out[t] = slots[t - 1];
  }
}

// expect: data-race
__global__ void written_after_meeting(const int *in, int *out) {
  __shared__ int slots[32];
  int t = threadIdx.x;
  if (t < 32) {
    asm volatile("barrier.sync 0;" ::: "memory");
    slots[t] = in[t];
  } else {
    asm volatile("barrier.sync 0;" ::: "memory");
    out[t] = slots[63 - t];
  }
}

// Each odd lane learns that its partner is one below it.
__global__ void shuffled_to_one_place(int *out) {
  int t = threadIdx.x, partner;
  if (t % 2) partner = __shfl_xor_sync(~0u, t, 1);
  else partner = __shfl_xor_sync(~0u, t, 1) + 0;
  out[t - partner == 1 ? 0 : 1 + t] = t;
}

// expect: barrier-divergence fixed
__global__ void group_skips(const int *in, int *out) {
  __shared__ int slots[64];
  auto block = cg::this_thread_block();
  int t = threadIdx.x;
  if (t < 48) {
    slots[t] = in[t];
    block.sync();
    out[t] = slots[47 - t];
  }
  block.sync();
  slots[t] = 0;
}

void run(int *a, int *b) {
  role_loops<<<1, 64>>>(a, b);
  group_roles<<<1, 64>>>(a, b);
  arrives_at_zero<<<1, 64>>>(a, b);
  shuffle_in_arms<<<1, 64>>>(b);
  shuffle_further_on<<<1, 64>>>(b);
  vote_in_arms<<<1, 64>>>(b);
  syncwarp_further_on<<<1, 64>>>(a, b);
  written_after_meeting<<<1, 64>>>(a, b);
  shuffled_to_one_place<<<1, 64>>>(b);
  group_skips<<<1, 64>>>(a, b);
}
