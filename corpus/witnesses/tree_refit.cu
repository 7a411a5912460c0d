// The host zeroes the counters.
// flags: --seed 2

// expect: clean
// Bottom-up refit of a tree: the second child to arrive goes on.
__global__ void refit(int *visited, int *sum, int leaves) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i >= leaves) return;
  int node = leaves + i;
  while (node > 1) {
    node /= 2;
    __threadfence();
    if (atomicAdd(&visited[node], 1) == 0) return;
    sum[node] = sum[2 * node] + sum[2 * node + 1];
  }
}
void run(int *visited, int *sum) {
  cudaMemset(visited, 0, 512 * sizeof(int));
  refit<<<2, 256>>>(visited, sum, 512);
}
