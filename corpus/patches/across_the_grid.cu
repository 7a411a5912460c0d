// Only a kernel that is launched cooperatively can wait for the grid.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

// expect: data-race fixed
__global__ void cooperative(int *stage, int *out) {
  cg::grid_group grid = cg::this_grid();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  stage[i] = i * i;
  out[i] = stage[127 - i];
}

// expect: data-race unfixed
__global__ void ordinary(int *stage, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  stage[i] = i * i;
  out[i] = stage[127 - i];
}

void launch(int *stage, int *out) {
  void *arguments[] = {&stage, &out};
  cudaLaunchCooperativeKernel((void *)cooperative, 2, 64, arguments);
  ordinary<<<2, 64>>>(stage, out);
}
