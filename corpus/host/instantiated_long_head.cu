// flags: --instantiate 'reverse<float>'
// The parameters of a template that only the command line instantiates run over several lines.
// expect: data-race fixed
template <typename T>
__global__ void reverse(T *data,
                        int last) {
  __shared__ T staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  data[threadIdx.x] = staged[63 - threadIdx.x];
}
