// A texture is read-only for the kernel, and its values are unknown.
// flags: --only bugs --block 64 --grid 1

// expect: clean
__global__ void sample(cudaTextureObject_t image, cudaSurfaceObject_t canvas, float *out) {
  int t = threadIdx.x;
  float4 colour = tex2D<float4>(image, t + 0.5f, 0.5f);
  out[t] = colour.x + tex1Dfetch<float>(image, t) + tex3D<float>(image, t, 0, 0) + tex2DLod<uchar4>(image, t, 0, 1).y;
  surf2Dwrite(colour.y, canvas, 4 * t, 0);
}

// expect: data-race fixed
__global__ void staged(cudaTextureObject_t image, float *out) {
  __shared__ float row[64];
  int t = threadIdx.x;
  row[t] = tex2D<float>(image, t, 0);
  out[t] = row[63 - t];
}
