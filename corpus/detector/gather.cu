// One thread reads the slot that an index names while its owner overwrites it. Any index but its own shows that.
// flags: --only bugs

// expect: data-race fixed
__global__ void pick_then_scale(float *rows, float *picked, const int *targets, int width) {
  size_t row = blockIdx.x;
  if (threadIdx.x == 0) picked[row] = rows[row * width + targets[row]];
  for (int k = 0; k < 64; ++k) {
    int at = 64 * threadIdx.x + k;
    if (at < width) rows[row * width + at] *= 2;
  }
}

void launch(float *rows, float *picked, const int *targets) {
  pick_then_scale<<<1, 32>>>(rows, picked, targets, 2048);
}
