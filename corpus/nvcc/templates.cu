// A template is analysed only in the instantiations that the file or the command line makes.
// flags: --only bugs --block 64 --grid 1 --instantiate 'tools::supplied<float, 64>'

// expect: incomplete
template <class T>
__global__ void unused(T *out) { out[threadIdx.x] = 1; }

namespace tools {
// expect: data-race fixed
template <class T, int N>
__global__ void supplied(T *data) {
  __shared__ T staged[N];
  staged[threadIdx.x] = data[threadIdx.x];
  data[threadIdx.x] = staged[N - 1 - threadIdx.x];
}
}  // namespace tools

// expect: clean
template <class T>
__global__ void explicitly(T *out) { out[threadIdx.x] = 1; }
template __global__ void explicitly<short>(short *);
