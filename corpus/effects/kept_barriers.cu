// Each barrier orders no two loads or stores, and is needed all the same.
// flags: --arch sm_90
#include <cstdio>
#include <cstdlib>

// expect: clean
__global__ void frees(int *out) {
  __shared__ int *data;
  if (threadIdx.x == 0) data = (int *)malloc(blockDim.x * sizeof(int));
  __syncthreads();
  int *p = data;
  p[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = p[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) free(p);
}

__global__ void prints_in_turn(const int *in) {
  for (int i = 0; i < blockDim.x; i++) {
    if (threadIdx.x == i) printf("%d ", in[i]);
    __syncthreads();
  }
}

__global__ void prints_a_string() {
  __shared__ char text[64];
  text[threadIdx.x] = threadIdx.x < 63 ? 'a' : 0;
  __syncthreads();
  if (threadIdx.x == 0) printf("%-70s", text);
}

__global__ void prints_then_traps(int n) {
  printf("%d ", n);
  __syncthreads();
  if (threadIdx.x == 0 && n < 0) __trap();
}

__global__ void timed(float *__restrict__ x, long long *__restrict__ cycles) {
  long long start = clock64();
  for (int i = 0; i < threadIdx.x; i++) x[threadIdx.x] *= 1.5f;
  __syncthreads();
  if (threadIdx.x == 0) *cycles = clock64() - start;
}

__global__ void raises_a_flag(volatile int *__restrict__ out, volatile int *__restrict__ done) {
  out[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) *done = 1;
}

__global__ void hands_back_a_ticket(int *__restrict__ out, int *__restrict__ done, const int *__restrict__ ticket) {
  out[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) *done = *ticket + 1;
}

__global__ void reconverges(int *__restrict__ odd, int *__restrict__ masks) {
  if (threadIdx.x % 2) odd[threadIdx.x] = 1;
  __syncthreads();
  masks[threadIdx.x] = __activemask();
}

__global__ void waits_for_another_grid(const int *__restrict__ in, int *__restrict__ out) {
  if (threadIdx.x == 0) asm volatile("griddepcontrol.wait;" ::: "memory");
  __syncthreads();
  out[threadIdx.x] = in[threadIdx.x];
}

// The texture may be bound to `data`.
__global__ void filters_in_place(cudaTextureObject_t texture, int *data) {
  int value = tex1Dfetch<int>(texture, 63 - threadIdx.x);
  __syncthreads();
  data[threadIdx.x] = value;
}

// expect: data-race fixed
__global__ void frees_early(int *out) {
  __shared__ int *data;
  if (threadIdx.x == 0) data = (int *)malloc(blockDim.x * sizeof(int));
  __syncthreads();
  int *p = data;
  p[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = p[threadIdx.x];
  if (threadIdx.x == 0) free(p);
}

int main(int argc, char **) {
  int *a, *b, *c;
  cudaMalloc(&a, 1024), cudaMalloc(&b, 1024), cudaMalloc(&c, 1024);
  frees<<<1, 64>>>(a);
  prints_in_turn<<<1, 64>>>(a);
  prints_a_string<<<1, 64>>>();
  prints_then_traps<<<1, 64>>>(argc);
  timed<<<1, 64>>>((float *)a, (long long *)b);
  raises_a_flag<<<1, 64>>>(a, b);
  hands_back_a_ticket<<<1, 64>>>(a, b, c);
  reconverges<<<1, 64>>>(a, b);
  waits_for_another_grid<<<1, 64>>>(a, b);
  filters_in_place<<<1, 64>>>(argc, a);
  frees_early<<<1, 64>>>(a);
}
