// Races only if the pitch is below the width: at most a note.
// expect: input-dependent-race
#include "case.h"

__global__ void fill_rows(int *image, int width, int height, int pitch) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) image[y * pitch + x] = x * 100 + y;
}

int main() {
  int width = runtime(12), height = runtime(9), pitch = runtime(16);
  int *image = zeros(height * pitch);
  dim3 block(8, 8), grid((width + 7) / 8, (height + 7) / 8);
  fill_rows<<<grid, block>>>(image, width, height, pitch);
  return print_hash(image, height * pitch);
}
