// Structs by value, vector types, constant tables and unions.
// flags: --only bugs --block 64 --grid 1
struct View {
  float *data;
  short flip;
  float scale;
};

__constant__ int steps[2] = {1, 0};

// expect: clean
__global__ void bytes_of_one_word(uchar4 *out) {
  __shared__ union {
    unsigned char bytes[64];
    uchar4 words[16];
  } staged;
  staged.bytes[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = staged.words[threadIdx.x / 4];
}

__global__ void fields_of_one_vector(float2 *out) {
  if (threadIdx.x % 2) out[threadIdx.x / 2].x = threadIdx.x;
  else out[threadIdx.x / 2].y = threadIdx.x;
}

__global__ void step_from_table(int *out) { out[threadIdx.x * steps[0]] = threadIdx.x; }

// expect: data-race fixed
__global__ void by_value(View view) {
  __shared__ float4 staged[64];
  int t = threadIdx.x;
  staged[t] = make_float4(view.data[t], 0, 0, view.scale);
  view.data[t] = staged[view.flip == 7 ? 63 - t : t].w;
}
