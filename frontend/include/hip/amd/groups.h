// HIP's cooperative groups. NVIDIA's take a warp for 32 lanes.
#pragma once
#pragma clang system_header

namespace cooperative_groups {

// Any group, once its kind is no longer part of its type.
class thread_group {
public:
  enum Kind { of_lanes, of_block, of_grid };
  __device__ thread_group(Kind kind, unsigned rank, unsigned count) : kind(kind), rank(rank), count(count) {}
  __device__ void sync() const;
  __device__ unsigned thread_rank() const { return rank; }
  __device__ unsigned size() const { return count; }
  __device__ unsigned num_threads() const { return count; }
  __device__ bool is_valid() const { return true; }

private:
  Kind kind;
  unsigned rank, count;
};

class thread_block : public thread_group {
public:
  __device__ thread_block() : thread_group(of_block, thread_rank(), size()) {}
  __device__ static void sync() { __syncthreads(); }
  __device__ static unsigned thread_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
  __device__ static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  __device__ static unsigned num_threads() { return size(); }
  __device__ static dim3 group_index() { return blockIdx; }
  __device__ static dim3 thread_index() { return threadIdx; }
  __device__ static dim3 group_dim() { return blockDim; }
  __device__ static dim3 dim_threads() { return blockDim; }
};

class grid_group : public thread_group {
public:
  __device__ grid_group()
      : thread_group(of_grid, block_rank() * thread_block::size() + thread_block::thread_rank(),
                     num_blocks() * thread_block::size()) {}
  // cufix knows it by its name.
  __device__ void sync() const {}
  __device__ static unsigned block_rank() { return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
  __device__ static unsigned num_blocks() { return gridDim.x * gridDim.y * gridDim.z; }
  __device__ static dim3 group_dim() { return gridDim; }
};

__device__ inline void thread_group::sync() const {
  if (kind == of_lanes) __cufix_wavefront_barrier();
  else if (kind == of_block) __syncthreads();
  else grid_group().sync();
}

// Some lanes of a wavefront, ranked from the lowest.
class coalesced_group : public thread_group {
public:
  __device__ explicit coalesced_group(uint64_t lanes)
      : thread_group(of_lanes, __builtin_popcountll(lanes & ((1ull << __cufix_wave::lane()) - 1)), __builtin_popcountll(lanes)),
        lanes(lanes) {}
  __device__ void sync() const { __cufix_wavefront_barrier(); }
  __device__ int any(int holds) const { return (__ballot(holds) & lanes) != 0; }
  __device__ int all(int holds) const { return (__ballot(!holds) & lanes) == 0; }
  __device__ unsigned long long ballot(int holds) const {
    uint64_t votes = __ballot(holds), ranked = 0, bit = 1;
    for (uint64_t rest = lanes; rest; rest &= rest - 1, bit <<= 1) ranked |= bit * (votes >> __builtin_ctzll(rest) & 1);
    return ranked;
  }
  template <class T> __device__ T shfl(T value, unsigned from) const {
    uint64_t rest = lanes;
    for (from %= size(); from; --from) rest &= rest - 1;
    return __cufix_wave::read(0, value, __builtin_ctzll(rest));
  }
  template <class T> __device__ T shfl_up(T value, unsigned by) const {
    return shfl(value, thread_rank() - by * (by <= thread_rank()));
  }
  template <class T> __device__ T shfl_down(T value, unsigned by) const {
    return shfl(value, thread_rank() + by * (by < size() - thread_rank()));
  }

private:
  uint64_t lanes;
};

template <unsigned width, class Parent = void> class thread_block_tile : public thread_group {
  static_assert(width <= __CUFIX_LANES && (width & (width - 1)) == 0, "a tile is a power of two within a wavefront");

public:
  __device__ explicit thread_block_tile(const thread_group &parent)
      : thread_group(of_lanes, thread_rank(), width), tile(parent.thread_rank() / width),
        tiles((parent.size() + width - 1) / width) {}
  template <class Other>
  __device__ thread_block_tile(const thread_block_tile<width, Other> &other)
      : thread_group(other), tile(other.meta_group_rank()), tiles(other.meta_group_size()) {}
  __device__ static void sync() { __cufix_wavefront_barrier(); }
  __device__ static unsigned thread_rank() { return thread_block::thread_rank() % width; }
  __device__ static constexpr unsigned size() { return width; }
  __device__ static constexpr unsigned num_threads() { return width; }
  __device__ unsigned meta_group_rank() const { return tile; }
  __device__ unsigned meta_group_size() const { return tiles; }
  __device__ unsigned long long ballot(int holds) const { return own(__ballot(holds)); }
  __device__ int any(int holds) const { return ballot(holds) != 0; }
  __device__ int all(int holds) const { return ballot(!holds) == 0; }
  template <class T> __device__ unsigned long long match_any(T value) const { return own(__match_any(value)); }
  template <class T> __device__ T shfl(T value, int from) const { return __shfl(value, from, width); }
  template <class T> __device__ T shfl_up(T value, unsigned by) const { return __shfl_up(value, by, width); }
  template <class T> __device__ T shfl_down(T value, unsigned by) const { return __shfl_down(value, by, width); }
  template <class T> __device__ T shfl_xor(T value, unsigned bits) const { return __shfl_xor(value, bits, width); }

private:
  __device__ static uint64_t own(uint64_t lanes) { return lanes >> (__cufix_wave::lane() & -width) & ~0ull >> (64 - width); }
  unsigned tile, tiles;
};

__device__ inline thread_block this_thread_block() { return {}; }
__device__ inline grid_group this_grid() { return {}; }
__device__ inline coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
template <unsigned width, class Parent> __device__ thread_block_tile<width, Parent> tiled_partition(const Parent &parent) {
  return thread_block_tile<width, Parent>(parent);
}
__device__ inline thread_group tiled_partition(const thread_group &parent, unsigned width) {
  return {thread_group::of_lanes, parent.thread_rank() % width, width};
}

template <class Group> __device__ void sync(const Group &group) { group.sync(); }
template <class Group> __device__ unsigned group_size(const Group &group) { return group.size(); }
template <class Group> __device__ unsigned thread_rank(const Group &group) { return group.thread_rank(); }

} // namespace cooperative_groups
