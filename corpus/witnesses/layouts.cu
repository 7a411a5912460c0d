// Races that only ill-formed sizes make are notes. Those that a natural layout shows stay errors.

// expect: input-dependent-race
__global__ void padded_rows(float *out, int width, int pitch) {
  for (int x = threadIdx.x; x < width; x += blockDim.x) out[blockIdx.x * pitch + x] = x + blockIdx.x;
}

// With 8192 of each, the index of a row passes 2^32.
// expect: tested
__global__ void dense_rows(float *out, int columns) {
  out += ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * columns;
  for (int c = threadIdx.x; c < columns; c += 1024) out[c] = c + blockIdx.z;
}

// The index leaves out the channel, whatever the strides are.
// expect: data-race unfixed
__global__ void forgets_an_axis(float *out, int width, int row_stride, int sample_stride) {
  out += blockIdx.z * sample_stride + blockIdx.x * row_stride;
  for (int x = threadIdx.x; x < width; x += blockDim.x) out[x] = x + blockIdx.y;
}

// expect: data-race unfixed, input-dependent-race
__global__ void neighbours_in_place(float *image, int width, int pitch) {
  int x = threadIdx.x;
  if (x + 1 < width) image[blockIdx.x * pitch + x] += image[(blockIdx.x + 1) * pitch + x];
}

void run(float *out, int rows, int channels, int samples, int width, int a, int b) {
  padded_rows<<<rows, 128>>>(out, width, a);
  if (width >= 1024) dense_rows<<<dim3(rows, channels, samples), 1024>>>(out, width);
  forgets_an_axis<<<dim3(rows, channels, samples), 128>>>(out, width, a, b);
  neighbours_in_place<<<rows, 128>>>(out, width, a);
}

// The host divides the stride by a size that it does not know.
// expect: input-dependent-race
__global__ void rows_in_bytes(float *out, int width, int stride) {
  for (int x = threadIdx.x; x < width; x += blockDim.x) out[blockIdx.x * stride + x] = x + blockIdx.x;
}

void run(float *out, int rows, int width, size_t row_bytes, size_t element_bytes) {
  rows_in_bytes<<<rows, 128>>>(out, width, row_bytes / element_bytes);
}

// Another thread meets thread 0 at each width, but one always does.
// expect: data-race fixed
__global__ void patches_the_last(float *out, int width, int pitch) {
  for (int x = threadIdx.x; x < width; x += blockDim.x) out[blockIdx.x * pitch + x] = x;
  if (threadIdx.x == 0) out[blockIdx.x * pitch + width - 1] = -1;
}

void run(float *out, int width, int pitch) { patches_the_last<<<1, 128>>>(out, width, pitch); }
