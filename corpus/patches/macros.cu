#define PUT(tile, t, value) (tile)[t] = (value)
#define ROTATE(tile, t) (tile)[t] = (tile)[((t) + 1) % 64]

// expect: data-race fixed
__global__ void between_macros(const int *in, int *out) {
  __shared__ int tile[64];
  PUT(tile, threadIdx.x, in[threadIdx.x]);
  PUT(out, threadIdx.x, tile[63 - threadIdx.x]);
}

// expect: data-race unfixed
__global__ void within_a_macro(int *data) {
  ROTATE(data, threadIdx.x);
}

void launch(const int *in, int *out) {
  between_macros<<<1, 64>>>(in, out);
  within_a_macro<<<1, 64>>>(out);
}
