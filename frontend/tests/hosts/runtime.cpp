// A CUDA runtime that prints each launch, and the part of the generated programs that cufix is not shown.
#include "runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct { char *start; size_t bytes; } buffers[1 << 16];
static int count, depth;
static struct { dim3 grid, block; size_t shared; } pushed[16];

// The number of the buffer, counted from 1, the offset in it, and its size.
static void print_pointer(char *pointer) {
  for (int at = 0; at < count; at++)
    if (buffers[at].start <= pointer && pointer < buffers[at].start + buffers[at].bytes)
      return (void)printf(" %d %td %zu", at + 1, pointer - buffers[at].start, buffers[at].bytes);
  printf(" 0 0 0");
}

extern "C" {
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *) {
  pushed[depth++] = {grid, block, shared};
  return 0;
}

int __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **) {
  depth--;
  *grid = pushed[depth].grid, *block = pushed[depth].block, *shared = pushed[depth].shared;
  return 0;
}

// Every kernel takes its own number, two pointers and an integer. Kernel 0 stores that integer.
int cudaLaunchKernel(const void *, dim3 grid, dim3 block, void **args, size_t shared, void *) {
  int kernel = *(int *)args[0], n = *(int *)args[3];
  if (kernel == 0) return **(int **)args[1] = n, 0;
  printf("%d %u %u %u %zu %d", kernel, grid.x, block.x, block.y, shared, n);
  print_pointer(*(char **)args[1]);
  print_pointer(*(char **)args[2]);
  return puts(""), 0;
}

int cudaMalloc(void **pointer, size_t bytes) {
  buffers[count++] = {(char *)(*pointer = calloc(bytes, 1)), bytes};
  return 0;
}

int cudaMallocManaged(void **pointer, size_t bytes) { return cudaMalloc(pointer, bytes); }
int cudaMemcpy(void *to, const void *from, size_t bytes, int) { return memcpy(to, from, bytes), 0; }
int cudaDeviceSynchronize() { return 0; }
}

extern int knob;
void relaunch(int);
static int *kept;
static void (*handler)(int);

void keep(int *pointer) { kept = pointer; }
void subscribe(void (*callback)(int)) { handler = callback; }
void call_back(int value) { relaunch(value); }

extern "C" void customize(int value) {
  knob = value;
  if (kept) *kept = value;
  if (handler) handler(value);
}

void measure(const void *kernel, void **args) { cudaLaunchKernel(kernel, 7, 9, args, 0, 0); }

int default_threads() { return 9; }
extern const int default_blocks = 3;
