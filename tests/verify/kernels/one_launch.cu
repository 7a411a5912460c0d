#include <cassert>

// expect shuffles: proved-for-this-launch
// cufix: ensures out[0] == sum(i in 0..64: in[i])
__global__ void shuffles(const float *in, float *out) {
  __shared__ float warps[2];
  float value = in[threadIdx.x];
  for (int by = 16; by > 0; by >>= 1) value += __shfl_down_sync(~0u, value, by);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x == 0) *out = warps[0] + warps[1];
}

// expect greatest: proved-for-this-launch
// cufix: ensures forall i in 0..8: out[0] >= in[i]
__global__ void greatest(const int *in, int *out) {
  extern __shared__ int best[];
  int t = threadIdx.x;
  best[t] = in[t];
  for (int half = 4; half > 0; half /= 2) {
    __syncwarp();
    if (t < half && best[t + half] > best[t]) best[t] = best[t + half];
  }
  if (t == 0) *out = best[0];
}

struct Image { float *pixels; int width; };

// expect vectors<2>: proved-for-this-launch
// cufix: ensures forall i in 0..image.width: image.pixels[i] == BY * old(image.pixels[i]) * scale
template <int BY> __global__ void vectors(Image image, float scale) {
  float4 four = reinterpret_cast<float4 *>(image.pixels)[threadIdx.x];
  four.x *= scale * BY, four.y *= scale * BY, four.z *= scale * BY, four.w *= scale * BY;
  reinterpret_cast<float4 *>(image.pixels)[threadIdx.x] = four;
}

// expect wraps: proved-for-this-launch
// cufix: ensures forall i in 0..4: out[i] == in[i] + 1 && (in[i] == 4294967295u ==> out[i] == 0)
__global__ void wraps(const unsigned *in, unsigned *out) { out[threadIdx.x] = in[threadIdx.x] - 0xffffffffu; }

// expect gathers: proved-for-this-launch
// cufix: requires forall i in 0..8: 0 <= from[i] && from[i] < 8
// cufix: ensures forall i in 0..8: data[i] == old(data[from[i]])
__global__ void gathers(int *data, const int *from) {
  __shared__ int staged[8];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  assert(from[threadIdx.x] < 8);
  data[threadIdx.x] = staged[from[threadIdx.x]];
}

__device__ int positives;

// expect variable: proved-for-this-launch
// cufix: ensures positives == old(positives) + sum(i in 0..32: in[i] > 0)
__global__ void variable(const int *in) {
  int count = __syncthreads_count(in[threadIdx.x] > 0);
  if (threadIdx.x == 0) positives += count;
}

// expect sigmoid: proved-for-this-launch
// cufix: ensures forall i in 0..4: out[i] == 1 / (1 + expf(-in[i]))
__global__ void sigmoid(const float *in, float *out) { out[threadIdx.x] = 1.0f / (expf(-in[threadIdx.x]) + 1.0f); }

// expect searches: proved-for-this-launch
// cufix: ensures forall k in 0..out[0]: in[k] != 0
__global__ void searches(const int *in, int *out) {
  int at = 0;
  while (at < 6 && in[at] != 0) ++at;
  *out = at;
}

void run(float *x, float *y, int *a, int *b, unsigned *u, unsigned *v, float scale) {
  shuffles<<<1, 64>>>(x, y);
  greatest<<<1, 8, 32>>>(a, b);
  vectors<2><<<1, 8>>>(Image{x, 32}, scale);
  wraps<<<1, 4>>>(u, v);
  gathers<<<1, 8>>>(a, b);
  variable<<<1, 32>>>(a);
  sigmoid<<<1, 4>>>(x, y);
  searches<<<1, 1>>>(a, b);
}
